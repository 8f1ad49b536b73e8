// Graphs, among what might upset their timing. Run: graphs CASE. Each prints how many kernels ran.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>

#define CHECK(call) do { if (cudaError_t status = (call)) { printf("line %d: %s\n", __LINE__, cudaGetErrorString(status)); exit(1); } } while (0)

__device__ unsigned long long kernels;
__global__ void count(int) { if (!threadIdx.x && !blockIdx.x) atomicAdd(&kernels, 1); }

enum Extra { NOTHING, HOST_NODE, COPIES };

static cudaStream_t new_stream() {
  cudaStream_t s;
  CHECK(cudaStreamCreateWithFlags(&s, cudaStreamNonBlocking));
  return s;
}

static cudaGraph_t capture(cudaStream_t s, int nodes, Extra extra = NOTHING, int blocks = 1) {
  char *memory = nullptr;
  cudaGraph_t graph;
  if (extra == COPIES) CHECK(cudaMalloc(&memory, 2048));
  CHECK(cudaStreamBeginCapture(s, cudaStreamCaptureModeRelaxed));
  if (extra == COPIES) CHECK(cudaMemsetAsync(memory, 0, 1024, s));
  for (int i = 0; i < nodes; i++) count<<<blocks, 32, 0, s>>>(i);
  if (extra == COPIES) CHECK(cudaMemcpyAsync(memory + 1024, memory, 1024, cudaMemcpyDeviceToDevice, s));
  if (extra == HOST_NODE) CHECK(cudaLaunchHostFunc(s, [](void *) {}, nullptr));
  CHECK(cudaStreamEndCapture(s, &graph));
  return graph;
}

static cudaGraphExec_t make(cudaStream_t s, int nodes, Extra extra = NOTHING) {
  cudaGraphExec_t exec;
  cudaGraph_t graph = capture(s, nodes, extra);
  CHECK(cudaGraphInstantiate(&exec, graph, 0));
  CHECK(cudaGraphDestroy(graph));
  return exec;
}

static void replay(cudaGraphExec_t exec, cudaStream_t s, int times) {
  for (int i = 0; i < times; i++) {
    CHECK(cudaGraphLaunch(exec, s));
    CHECK(cudaStreamSynchronize(s));
  }
}

// Graphs that are small, or have a host node, are made and launched before and between the others.
static void mixed() {
  cudaStream_t s = new_stream(), other = new_stream();
  cudaGraphExec_t small = make(s, 3), with_host_node = make(s, 100, HOST_NODE);
  replay(small, s, 3), replay(with_host_node, s, 3);
  cudaGraphExec_t large = make(s, 200), with_copies = make(s, 200, COPIES);
  for (int round = 0; round < 10; round++) {
    replay(large, s, 40), replay(with_copies, s, 40);
    for (int i = 0; i < 5; i++) {
      CHECK(cudaGraphLaunch(i % 2 ? small : with_host_node, other));
      CHECK(cudaGraphLaunch(large, s));
      count<<<1, 32, 0, s>>>(0);
    }
  }
}

static void update() {
  cudaStream_t s = new_stream();
  cudaGraphExec_t exec = make(s, 200);
  for (int round = 0; round < 20; round++) {
    replay(exec, s, 50);
    cudaGraphExecUpdateResultInfo result;
    cudaGraph_t graph = capture(s, 200, NOTHING, 2 + round);
    CHECK(cudaGraphExecUpdate(exec, graph, &result));
    CHECK(cudaGraphUpload(exec, s));
    CHECK(cudaGraphDestroy(graph));
  }
}

static void threads() {
  cudaStream_t s = new_stream();
  cudaGraphExec_t exec = make(s, 200);
  replay(exec, s, 100);
  std::thread other(mixed);
  replay(exec, s, 500);
  other.join();
}

// Handles are reused, by graphs of both sorts and after a reset.
static void again() {
  for (int round = 0; round < 12; round++) {
    if (round == 6) {
      unsigned long long before;
      CHECK(cudaMemcpyFromSymbol(&before, kernels, sizeof before));
      CHECK(cudaDeviceReset());
      CHECK(cudaMemcpyToSymbol(kernels, &before, sizeof before));
    }
    cudaStream_t s = new_stream();
    cudaGraphExec_t exec = make(s, 200, round % 2 ? HOST_NODE : NOTHING);
    replay(exec, s, 40);
    CHECK(cudaGraphExecDestroy(exec));
  }
}

// As XLA runs a loop: one graph copies its state, and its body is launched again and again with no sync.
static void queued() {
  cudaStream_t s = new_stream();
  char *memory;
  CHECK(cudaMalloc(&memory, 1 << 20));
  for (int round = 0; round < 10; round++) {
    cudaGraph_t graph;
    cudaGraphExec_t copies;
    CHECK(cudaStreamBeginCapture(s, cudaStreamCaptureModeRelaxed));
    for (int i = 1; i <= 33; i++) CHECK(cudaMemcpyAsync(memory + i * 4096, memory, i % 3 ? 4096 : 4, cudaMemcpyDeviceToDevice, s));
    CHECK(cudaStreamEndCapture(s, &graph));
    CHECK(cudaGraphInstantiate(&copies, graph, 0));
    cudaGraphExec_t body = make(s, 53);
    CHECK(cudaGraphLaunch(copies, s));
    for (int i = 0; i < 90; i++) CHECK(cudaGraphLaunch(body, s));
    CHECK(cudaStreamSynchronize(s));
  }
}

// It outlasts a window, and prints the time of a launch as it goes.
static void steady() {
  cudaStream_t s = new_stream();
  cudaGraphExec_t exec = make(s, 400);
  for (int round = 0; round < 8; round++) {
    int launches = 0;
    for (auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(500); std::chrono::steady_clock::now() < end; launches++) replay(exec, s, 1);
    printf("launch_us=%d\n", 500000 / launches);
  }
}

// 30 million nodes, each timed. It prints the GPU's free memory as it goes.
static void endurance() {
  cudaStream_t s = new_stream();
  cudaGraphExec_t exec = make(s, 1000);
  for (int round = 0; round < 6; round++) {
    for (int i = 0; i < 5000; i++) CHECK(cudaGraphLaunch(exec, s));
    CHECK(cudaStreamSynchronize(s));
    size_t free, total;
    CHECK(cudaMemGetInfo(&free, &total));
    printf("free_mb=%zu\n", free >> 20), fflush(stdout);
  }
}

int main(int argc, char **argv) {
  std::map<std::string, void (*)()> cases = {{"mixed", mixed}, {"update", update}, {"threads", threads}, {"again", again}, {"queued", queued}, {"steady", steady}, {"endurance", endurance}};
  if (argc != 2 || !cases.count(argv[1])) return 2;
  cases[argv[1]]();
  unsigned long long ran;
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpyFromSymbol(&ran, kernels, sizeof ran));
  printf("kernels=%llu\n", ran);
}
