// For the hardware tests of trace. It prints the compute capability, a kernel's result, and
// with an argument what a cheap call and a launch cost, in nanoseconds.
#include <chrono>
#include <cstdio>
#include <cstdlib>

template <typename T> __global__ void scale(T *value, T factor) { *value *= factor; }

template <typename Call> static double best_cost(Call call) {
  double best = 1e9;
  for (int round = 0; round < 10; round++) {
    auto began = std::chrono::steady_clock::now();
    for (int i = 0; i < 10000; i++) call();
    double took = std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - began).count() / 10000;
    best = took < best ? took : best;
    cudaDeviceSynchronize();
  }
  return best;
}

int main(int count, char **) {
  cudaDeviceProp properties;
  int major = 0, value = getenv("START") ? atoi(getenv("START")) : 21, *memory;
  cudaGetDeviceProperties(&properties, 0);
  cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0);
  cudaMalloc(&memory, sizeof value);
  cudaMemcpy(memory, &value, sizeof value, cudaMemcpyHostToDevice);
  scale<<<1, 1>>>(memory, 2);
  cudaMemcpy(&value, memory, sizeof value, cudaMemcpyDeviceToHost);
  printf("%d.%d %d %d %s\n", properties.major, properties.minor, major, value, cudaGetErrorName(cudaGetLastError()));
  if (count > 1) printf("query %.0f, launch %.0f\n", best_cost([] { cudaStreamQuery(0); }), best_cost([=] { scale<<<1, 1>>>(memory, 1); }));
}
