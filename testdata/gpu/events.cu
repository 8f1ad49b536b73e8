// What the events of a light run must not disturb. Run: events CASE. Each case prints "ok", or why not.
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>
#include <vector>

#define CHECK(call) do { if (cudaError_t status = (call)) { printf("line %d: %s\n", __LINE__, cudaGetErrorString(status)); exit(1); } } while (0)
#define WANT(condition) do { if (!(condition)) { printf("line %d: not %s\n", __LINE__, #condition); exit(1); } } while (0)

__global__ void spin(long cycles) {
  for (long start = clock64(); clock64() - start < cycles;) {}
}

__global__ void await_flag(volatile int *flag) {
  while (!*flag) {}
}

static double now_ms() { return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

static cudaStream_t new_stream() {
  cudaStream_t s;
  CHECK(cudaStreamCreateWithFlags(&s, cudaStreamNonBlocking));
  return s;
}

// The context goes while events are pending in it, and its handle is used again.
static void reset() {
  for (int round = 0; round < 4; round++) {
    for (int i = 0; i < 10; i++) spin<<<1 + round, 32>>>(2000000);
    CHECK(cudaDeviceSynchronize());
    for (int i = 0; i < 5; i++) spin<<<1 + round, 32>>>(2000000);
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceReset());
  }
}

// One thread captures in global mode, over and over, while another launches and waits.
static void capture() {
  std::atomic<bool> done{false};
  cudaStream_t s = new_stream(), other = new_stream();
  spin<<<1, 32, 0, s>>>(0);
  std::thread launcher([&] {
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    for (int i = 0; !done; i++) {
      spin<<<1 + i % 5000, 32, 0, other>>>(0);
      CHECK(cudaGetLastError());
      if (i % 8) continue;
      CHECK(cudaThreadExchangeStreamCaptureMode(&mode));
      CHECK(cudaStreamSynchronize(other));
      CHECK(cudaThreadExchangeStreamCaptureMode(&mode));
    }
  });
  for (int round = 0; round < 5000; round++) {
    cudaGraph_t graph;
    size_t nodes;
    spin<<<1 + round, 32, 0, s>>>(0);
    CHECK(cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < 3; i++) spin<<<1 + round, 64, 0, s>>>(0);
    CHECK(cudaStreamEndCapture(s, &graph));
    CHECK(cudaGraphGetNodes(graph, nullptr, &nodes));
    WANT(nodes == 3);
    CHECK(cudaGraphDestroy(graph));
  }
  done = true;
  launcher.join();
  CHECK(cudaDeviceSynchronize());
}

// A stream is idle once a blocking copy from it has returned.
static void idle() {
  cudaStream_t s = new_stream();
  void *device;
  std::vector<char> host(1 << 20);
  CHECK(cudaMalloc(&device, host.size()));
  for (int i = 1; i <= 300; i++) {
    CHECK(cudaMemcpy(host.data(), device, i * 1000, cudaMemcpyDeviceToHost));
    CHECK(cudaStreamQuery(0));
    CHECK(cudaMemcpyAsync(host.data(), device, i * 1000, cudaMemcpyDeviceToHost, s));
    CHECK(cudaStreamQuery(s));
  }
}

// A kernel that ends only when the host says so holds up neither the host nor other streams.
static void persistent() {
  cudaStream_t s = new_stream(), other = new_stream();
  int *flag;
  CHECK(cudaMallocHost(&flag, sizeof *flag));
  *flag = 0;
  spin<<<1, 32, 0, other>>>(0);
  await_flag<<<1, 1, 0, s>>>(flag);
  for (int i = 0; i < 300; i++) {
    spin<<<1 + i % 100, 32, 0, other>>>(500000);
    CHECK(cudaStreamSynchronize(other));
  }
  *flag = 1;
  CHECK(cudaDeviceSynchronize());
}

// While another thread holds the driver in cudaFree, a sync returns when its own work is over.
static void held() {
  cudaStream_t s = new_stream(), other = new_stream();
  void *device;
  CHECK(cudaMalloc(&device, 1 << 20));
  spin<<<1, 32, 0, s>>>(0);
  CHECK(cudaDeviceSynchronize());
  spin<<<1, 32, 0, other>>>(600000000);
  spin<<<2, 32, 0, s>>>(60000000);
  std::thread freer([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    CHECK(cudaFree(device));
  });
  double began = now_ms();
  CHECK(cudaStreamSynchronize(s));
  printf("waited_ms=%.1f\n", now_ms() - began);
  freer.join();
}

// How many long launches fit in the queue before one blocks.
static void queue() {
  cudaStream_t s = new_stream();
  spin<<<1, 32, 0, s>>>(100000000);
  int launches = 0;
  for (double before = now_ms(), after; launches < 3000; launches++, before = after) {
    spin<<<1 + launches, 32, 0, s>>>(0);
    if ((after = now_ms()) - before > 10) break;
  }
  printf("launches=%d\n", launches);
  CHECK(cudaDeviceSynchronize());
}

int main(int argc, char **argv) {
  std::map<std::string, void (*)()> cases = {{"reset", reset}, {"capture", capture}, {"idle", idle}, {"persistent", persistent}, {"held", held}, {"queue", queue}};
  WANT(argc == 2 && cases.count(argv[1]));
  cases[argv[1]]();
  puts("ok");
}
