/* Host functions, and settings that are causes. */
#include "cases.h"

#include <semaphore.h>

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

#define TEN(each, n) each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7) each(n##8) each(n##9)
#define HUNDRED(each) TEN(each, 1) TEN(each, 2) TEN(each, 3) TEN(each, 4) TEN(each, 5) TEN(each, 6) TEN(each, 7) TEN(each, 8) TEN(each, 9) TEN(each, 10)
#define DEFINE_ADDER(n) \
  SITE void add_##n(void *sum) { *(int *)sum += n; }
#define QUEUE_ADDER(n) CHECK(cuLaunchHostFunc(NULL, add_##n, &sum));
HUNDRED(DEFINE_ADDER)

CASE(many_host_functions) {
  int sum = 0;
  start_gpu();
  HUNDRED(QUEUE_ADDER)
  CHECK(cuCtxSynchronize());
  EXPECT(sum == (10 + 109) * 50);
  host_functions(arguments);
}

static void post(void *semaphore) { sem_post(semaphore); }
SITE void await_callback(sem_t *done) { while (sem_wait(done) != 0) {} }

CASE(waits_after_pauses) {
  sem_t done;
  sem_init(&done, 0, 0);
  start_gpu();
  for (int i = 0; i < 3; i++) {
    sleep(2);
    LAUNCH(gpu.light, 1, 32, NULL, 30);
    CHECK(cuLaunchHostFunc(NULL, post, &done));
    await_callback(&done);
    LAUNCH(gpu.light, 1, 32, NULL, 0.1);
  }
}

CASE(sets_variables) {
  setenv("CUDA_LAUNCH_BLOCKING", "1", 1);
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
  start_gpu();
  for (int i = 0; i < 3; i++) LAUNCH(gpu.light, 1, 32, NULL, 0.1);
  await_stream();
}
