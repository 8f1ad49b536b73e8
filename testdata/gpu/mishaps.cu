// Programs that come to a bad end inside a sync.
//
// Usage: mishaps assert|hang
#include <cassert>
#include <cstdio>
#include <cstring>
#include <unistd.h>

__device__ void spin(long long ms) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  while (now - start < ms * 1000000);
}

__global__ void light() { spin(20); }

__global__ void doomed(long long ms, bool passes) {
  spin(ms);
  assert(passes);
}

__attribute__((noinline)) bool finished_wait() {
  light<<<1, 1>>>();
  return cudaDeviceSynchronize() == cudaSuccess;
}

__attribute__((noinline)) int last_wait(bool hangs) {
  doomed<<<1, 1>>>(hangs ? 30000 : 100, hangs);
  std::printf("waiting pid=%d\n", getpid());
  std::fflush(stdout);
  cudaError_t error = cudaDeviceSynchronize();
  std::printf("%s\n", cudaGetErrorName(error));
  return error == cudaSuccess ? 0 : 1;
}

int main(int count, char **arguments) {
  if (count != 2 || !finished_wait()) return 2;
  usleep(350000);  // for CUPTI's records to be fetched
  volatile int status = last_wait(std::strcmp(arguments[1], "hang") == 0);
  return status;
}
