/* Host functions, and settings that are causes. */
#include "cases.h"

static int calls;

SITE void slow_callback(void *count) {
  for (double end = cpu_ms() + 30; cpu_ms() < end;) {}
  ++*(int *)count;
}

SITE void await_stream(void) { CHECK(cuStreamSynchronize(NULL)); }

CASE(host_functions) {
  start_gpu();
  for (int i = 0; i < 3; i++) {
    LAUNCH(gpu.light, 1, 32, NULL, 0.1);
    CHECK(cuLaunchHostFunc(NULL, slow_callback, &calls));
    await_stream();
  }
  EXPECT(calls == 3);
}

CASE(sets_variables) {
  setenv("CUDA_LAUNCH_BLOCKING", "1", 1);
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
  start_gpu();
  for (int i = 0; i < 3; i++) LAUNCH(gpu.light, 1, 32, NULL, 0.1);
  await_stream();
}
