/* What the events of a light run must not disturb. testdata/gpu/events.cu has the same for hardware. */
#include "cases.h"

/* The context goes while events are pending in it, and its handle is used again. */
CASE(reset) {
  for (int round = 0; round < 3; round++) {
    start_gpu();
    RUN(heavy, 5);
    LAUNCH(gpu.light, 1 + round, 32, NULL, 1);
    CHECK(cuDevicePrimaryCtxRelease_v2(0));
  }
}

static int is_done;

static void *launch_until_done(void *stream) {
  CHECK(cuCtxSetCurrent(gpu.context));
  for (int i = 0; !__atomic_load_n(&is_done, __ATOMIC_ACQUIRE); i++) LAUNCH(gpu.light, 1 + i % 5000, 32, stream, 0);
  return NULL;
}

/* One thread captures in global mode, over and over, while another launches. */
CASE(capture) {
  start_gpu();
  CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
  pthread_t launcher = start_thread(launch_until_done, new_stream(CU_STREAM_NON_BLOCKING));
  for (int round = 0; round < 2000; round++) {
    LAUNCH(gpu.light, 1 + round, 32, stream, 0);
    CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    LAUNCH(gpu.heavy, 1 + round, 32, stream, 0);
    CHECK(cuGraphExecDestroy(finish_capture(stream)));
  }
  __atomic_store_n(&is_done, 1, __ATOMIC_RELEASE);
  CHECK(pthread_join(launcher, NULL));
  CHECK(cuCtxSynchronize());
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  CHECK(cuThreadExchangeStreamCaptureMode(&mode));
  EXPECT(mode == CU_STREAM_CAPTURE_MODE_GLOBAL);
}

static void await_release(void *unused) {
  (void)unused;
  while (!__atomic_load_n(&is_done, __ATOMIC_ACQUIRE)) sleep_ms(1);
}

/* A stream that goes on only when the host says so holds up neither the host nor the measuring of others. */
CASE(blocked_stream) {
  start_gpu();
  CUstream blocked = new_stream(CU_STREAM_NON_BLOCKING);
  CHECK(cuLaunchHostFunc(blocked, await_release, NULL));
  LAUNCH(gpu.light, 1, 32, blocked, 1);
  for (int i = 0; i < 200; i++) {
    LAUNCH(gpu.heavy, 1 + i, 32, NULL, 0.1);
    CHECK(cuStreamSynchronize(NULL));
  }
  __atomic_store_n(&is_done, 1, __ATOMIC_RELEASE);
  CHECK(cuCtxSynchronize());
}

SITE void launch_first(CUstream stream) { LAUNCH(gpu.light, 1, 32, stream, 0); }
SITE void launch_second(CUstream stream) { LAUNCH(gpu.light, 2, 32, stream, 0); }

/* Far more launches than are measured, or have their stacks taken. */
CASE(alternate) {
  start_gpu();
  for (int i = 0; i < 5000; i++) launch_first(NULL), launch_second(NULL);
  CHECK(cuCtxSynchronize());
}
