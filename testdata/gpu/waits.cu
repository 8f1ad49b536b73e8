// Waits and work that no CUDA call or GPU record shows directly, each with its fix.
// Build: nvcc -O2 -g -arch=sm_90 -rdc=true waits.cu -o waits -lcuda -lcudadevrt
#include "causes.h"

static std::mutex gate;
static std::condition_variable opened;
static int asked, finished;
SITE raise_count(int *count) { { std::lock_guard<std::mutex> held(gate); ++*count; } opened.notify_all(); }
SITE await_count(int *count, int least) { std::unique_lock<std::mutex> held(gate); opened.wait(held, [&] { return *count >= least; }); }
SITE await_result(int round) { await_count(&finished, round + 1); asm volatile(""); }
void signal_done(void *) { raise_count(&finished); }

// Another thread syncs or polls for the one that launches. Fix: do the host work before the wait. Other: halve the kernel.
SITE through_thread(bool polls) {
  start_gpu();
  cudaEvent_t done;
  CHECK(cudaEventCreateWithFlags(&done, cudaEventDisableTiming));
  std::thread watcher([=] {
    for (int i = 1; i <= 30; i++) {
      await_count(&asked, i);
      if (polls) while (cudaEventQuery(done) == cudaErrorNotReady) usleep(50);
      else CHECK(cudaEventSynchronize(done));
      raise_count(&finished);
    }
  });
  ROUNDS(30) {
    launch_heavy(a, other ? 3 : 6);
    CHECK(cudaEventRecord(done, a));
    raise_count(&asked);
    if (fixed) parse_input(4);
    await_result(round);
    if (!fixed) parse_input(4);
  }
  watcher.join();
}
SITE thread_sync() { through_thread(false); }
SITE thread_poll() { through_thread(true); }

// The same through a callback, with waits shorter than the time between two samples.
SITE callback_short() {
  start_gpu();
  ROUNDS(200) {
    launch_heavy(a, other ? 0.5 : 1);
    CHECK(cudaLaunchHostFunc(a, signal_done, nullptr));
    if (fixed) parse_input(0.7);
    await_result(round);
    if (!fixed) parse_input(0.7);
  }
}

// The same through a word of mapped memory, on which the host spins.
__global__ void publish(volatile int *word, int value, double ms) { hold(ms); *word = value; }
SITE nap_until(volatile int *flag, int value) { while (*flag < value) usleep(20); }
SITE yield_until(volatile int *flag, int value) { while (*flag < value) sched_yield(); }
SITE through_flag(void (*await)(volatile int *, int)) {
  start_gpu(); load(publish);
  int *word;
  CHECK(cudaHostAlloc(&word, 4, cudaHostAllocMapped));
  *word = 0;
  ROUNDS(60) {
    publish<<<1, 1, 0, a>>>(word, round + 1, other ? 1.5 : 3);
    if (fixed) parse_input(2);
    await(word, round + 1);
    if (!fixed) parse_input(2);
  }
}
SITE flag_spin() { through_flag(await_flag); }
SITE flag_nap() { through_flag(nap_until); }
SITE flag_yield() { through_flag(yield_until); }

// A stream runs slow CPU code between two kernels, or sleeps there. Fix: make it four times faster.
void run_expert(void *) { cpu_expert(fixed ? 1 : 4); asm volatile(""); }
void read_shard(cudaStream_t, cudaError_t, void *) { usleep(fixed ? 1000 : 4000); asm volatile(""); }
SITE host_function() { start_gpu(); ROUNDS(40) { launch_heavy(a, 2); CHECK(cudaLaunchHostFunc(a, run_expert, nullptr)); launch_light(a, 1); } }
SITE host_sleep() { start_gpu(); ROUNDS(40) { launch_heavy(a, 2); CHECK(cudaStreamAddCallback(a, read_shard, nullptr, 0)); await_stream(a); } }

// A stream waits for a word that the host writes. Fix: make the host four times faster.
SITE wait_value() {
  start_gpu();
  int *word;
  CHECK(cudaHostAlloc(&word, 4, cudaHostAllocMapped));
  *word = 0;
  ROUNDS(40) {
    CHECK(cuStreamWaitValue32(a, (CUdeviceptr)word, round + 1, CU_STREAM_WAIT_VALUE_GEQ));
    launch_heavy(a, 2);
    cpu_expert(fixed ? 1 : 4);
    *(volatile int *)word = round + 1;
    await_stream(a);
  }
}

SITE replay(cudaGraph_t graph, int rounds, double host_ms = 0) {
  cudaGraphExec_t exec;
  CHECK(cudaGraphInstantiate(&exec, graph, 0));
  ROUNDS(rounds) { launch_graph(exec, a); parse_input(host_ms); await_stream(a); }
}
SITE begin_capture() { CHECK(cudaStreamBeginCapture(a, cudaStreamCaptureModeGlobal)); }
static cudaGraph_t end_capture() { cudaGraph_t graph; CHECK(cudaStreamEndCapture(a, &graph)); return graph; }
SITE add_to_capture(cudaGraphNodeParams *node) {
  cudaStreamCaptureStatus capturing;
  cudaGraph_t graph;
  cudaGraphNode_t added;
  const cudaGraphNode_t *last;
  size_t count;
  CHECK(cudaStreamGetCaptureInfo(a, &capturing, nullptr, &graph, &last, nullptr, &count));
  CHECK(cudaGraphAddNode(&added, graph, last, nullptr, count, node));
  CHECK(cudaStreamUpdateCaptureDependencies(a, &added, nullptr, 1, cudaStreamSetCaptureDependencies));
}

// A library adds a host node of its own to a capture, as NCCL does. Fix: make it four times faster.
SITE added_node() {
  start_gpu(); begin_capture();
  launch_heavy(a, 2);
  cudaGraphNodeParams node = {cudaGraphNodeTypeHost};
  node.host.fn = run_expert;
  add_to_capture(&node);
  launch_light(a, 1);
  replay(end_capture(), 40);
}

// A conditional body between two plain nodes. Other: halve its kernel.
SITE if_graph() {
  start_gpu(); begin_capture();
  launch_light(a, 0.5);
  cudaStreamCaptureStatus capturing;
  cudaGraph_t graph;
  CHECK(cudaStreamGetCaptureInfo(a, &capturing, nullptr, &graph));
  cudaGraphNodeParams node = {cudaGraphNodeTypeConditional};
  CHECK(cudaGraphConditionalHandleCreate(&node.conditional.handle, graph, 1, cudaGraphCondAssignDefault));
  node.conditional.type = cudaGraphCondTypeIf;
  node.conditional.size = 1;
  add_to_capture(&node);
  CHECK(cudaStreamBeginCaptureToGraph(b, node.conditional.phGraph_out[0], nullptr, nullptr, 0, cudaStreamCaptureModeGlobal));
  launch_heavy(b, other ? 1.5 : 3);
  CHECK(cudaStreamEndCapture(b, nullptr));
  launch_light(a, 0.5);
  replay(end_capture(), 30);
}

// A dependent launch in a graph. Other: make the short kernel twice as fast.
SITE pdl_graph() {
  start_gpu(); load(long_gemm); load(short_norm); begin_capture();
  for (int i = 0; i < 3; i++) { launch_gemm(1); launch_norm(other ? 0.1 : 0.2); }
  replay(end_capture(), 30);
}

// A graph begins and ends with copies of pageable memory. Fix: pin it.
SITE graph_round_trip() {
  start_gpu();
  static char pageable[1 << 16];
  char *device, *host = pageable;
  CHECK(cudaMalloc(&device, sizeof pageable));
  if (fixed) CHECK(cudaMallocHost(&host, sizeof pageable));
  begin_capture();
  CHECK(cudaMemcpyAsync(device, host, sizeof pageable, cudaMemcpyHostToDevice, a));
  launch_heavy(a, 1);
  CHECK(cudaMemcpyAsync(host, device, sizeof pageable, cudaMemcpyDeviceToHost, a));
  launch_light(a, 1);
  replay(end_capture(), 60, 1.5);
}

// A kernel launches another, and a third follows them.
__global__ void parent(double ms) { heavy<<<1, 32, 0, cudaStreamFireAndForget>>>(ms); }
SITE child_between() { start_gpu(); load(parent); ROUNDS(30) { parent<<<1, 1, 0, a>>>(3); launch_light(a, 0.5); await_stream(a); } }

// A kernel launches a graph.
__global__ void dispatch(cudaGraphExec_t exec) { cudaGraphLaunch(exec, cudaStreamGraphTailLaunch); }
SITE device_graph() {
  start_gpu(); load(dispatch);
  cudaGraphExec_t inner, outer;
  begin_capture();
  launch_heavy(a, 3);
  CHECK(cudaGraphInstantiate(&inner, end_capture(), cudaGraphInstantiateFlagDeviceLaunch));
  CHECK(cudaGraphUpload(inner, a));
  begin_capture();
  dispatch<<<1, 1, 0, a>>>(inner);
  CHECK(cudaGraphInstantiate(&outer, end_capture(), cudaGraphInstantiateFlagDeviceLaunch));
  ROUNDS(30) { launch_graph(outer, a); await_stream(a); }
}

// A small download queues behind a checkpoint on another stream. Fix: issue it first.
SITE save_checkpoint(void *to, void *from, size_t n) { CHECK(cudaMemcpyAsync(to, from, n, cudaMemcpyDeviceToHost, b)); }
SITE fetch_tokens(void *to, void *from) { CHECK(cudaMemcpyAsync(to, from, 256 << 10, cudaMemcpyDeviceToHost, a)); }
SITE download_fifo() {
  start_gpu();
  size_t n = 128 << 20;
  char *host, *device;
  CHECK(cudaMallocHost(&host, n + (1 << 20))); CHECK(cudaMalloc(&device, n));
  ROUNDS(30) {
    if (fixed) fetch_tokens(host + n, device);
    save_checkpoint(host, device, n);
    if (!fixed) fetch_tokens(host + n, device);
    await_stream(a);
    parse_input(2);
    CHECK(cudaStreamSynchronize(b));
  }
}

// cudaFree of a pool's memory does not wait.
SITE pool_free() {
  start_gpu();
  ROUNDS(30) { void *p; CHECK(cudaMallocAsync(&p, 1 << 20, b)); CHECK(cudaStreamSynchronize(b)); launch_heavy(a, 2); CHECK(cudaFree(p)); parse_input(1); await_stream(a); }
}

// Each sync sleeps, and wakes late. Fix: let it spin.
SITE sleeping_sync() {
  if (!fixed) CHECK(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
  start_gpu();
  ROUNDS(1500) { launch_heavy(a, 0.05); await_stream(a); }
}

// Two streams share one hardware queue. Fix: unset the variable.
SITE one_connection() {
  if (!fixed) setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
  start_gpu();
  ROUNDS(30) { for (auto s : {a, b}) for (int i = 0; i < 4; i++) launch_heavy(s, 0.5); await_device(); }
}

// Run causes.cu's `neighbour` beside it: its kernels are interrupted, and start on time.
SITE queued_tenant() { start_gpu(); ROUNDS(300) launch_heavy(a, 0.3); }

// The host waits for a slow loader while its kernel runs, and a callback follows each. Fix: make the loader twice as fast.
SITE await_batch(int round) { await_count(&asked, round + 1); asm volatile(""); }
SITE loader() {
  start_gpu();
  std::thread worker;
  ROUNDS(40) {
    if (!round) worker = std::thread([] { for (int i = 0; i < 40; i++) { parse_input(fixed ? 3 : 6); raise_count(&asked); } });
    await_batch(round);
    launch_heavy(a, 3);
    CHECK(cudaLaunchHostFunc(a, signal_done, nullptr));
  }
  worker.join();
}

int main(int argc, char **argv) {
  return run_scene(argc, argv, {
    {"thread-sync", thread_sync}, {"thread-poll", thread_poll}, {"callback-short", callback_short}, {"flag-spin", flag_spin},
    {"host-function", host_function}, {"host-sleep", host_sleep}, {"wait-value", wait_value}, {"added-node", added_node},
    {"if-graph", if_graph}, {"pdl-graph", pdl_graph}, {"graph-round-trip", graph_round_trip}, {"child-between", child_between},
    {"device-graph", device_graph}, {"download-fifo", download_fifo}, {"pool-free", pool_free}, {"sleeping-sync", sleeping_sync},
    {"one-connection", one_connection}, {"flag-nap", flag_nap}, {"flag-yield", flag_yield}, {"queued-tenant", queued_tenant}, {"loader", loader},
  });
}
