/* Large graphs that are launched often, beside a small one and one with a host node. */
#include "cases.h"

enum { NODES = 400, LAUNCHES = 100 };

SITE void capture_heavy(CUstream stream) { LAUNCH(gpu.heavy, 1, 32, stream, 0.01); }
SITE void capture_light(CUstream stream) { LAUNCH(gpu.light, 1, 32, stream, 0); }

static void do_nothing(void *unused) { (void)unused; }

static CUgraphExec make_graph(CUstream stream, int nodes, bool with_host_node) {
  CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  capture_heavy(stream);
  for (int i = 1; i < nodes; i++) capture_light(stream);
  if (with_host_node) CHECK(cuLaunchHostFunc(stream, do_nothing, NULL));
  return finish_capture(stream);
}

static void *replay(void *with_others) {
  CHECK(cuCtxSetCurrent(gpu.context));
  CUstream stream = new_stream(CU_STREAM_NON_BLOCKING), other = new_stream(CU_STREAM_NON_BLOCKING);
  CUgraphExec small = make_graph(other, 2, false), large = make_graph(stream, NODES, false), with_host_node = make_graph(other, NODES, true);
  for (int i = 0; i < LAUNCHES; i++) {
    CHECK(cuGraphLaunch(large, stream));
    if (with_others && i % 10 == 0) CHECK(cuGraphLaunch(i % 20 ? small : with_host_node, other));
  }
  CHECK(cuStreamSynchronize(stream));
  CHECK(cuStreamSynchronize(other));
  return NULL;
}

CASE(mixed) {
  start_gpu();
  replay("others");
}

CASE(threads) {
  start_gpu();
  pthread_t other = start_thread(replay, "others");
  replay(NULL);
  CHECK(pthread_join(other, NULL));
}
