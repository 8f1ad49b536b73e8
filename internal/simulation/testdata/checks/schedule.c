/* When work runs. */
#include "check.h"

static void fill_device(CUstream stream, double ms) { LAUNCH(gpu.spin, 528, 512, stream, ms); }

TEST(every_launch_lasts_its_first_argument) {
  uint64_t ns = 1000000;
  sem_t *gate = hold(gpu.a);
  CUevent start = mark(gpu.a);
  spin(gpu.a, 2);
  CHECK(cuLaunchKernel(gpu.spin, 1, 1, 1, 1, 1, 1, 0, gpu.a, NULL, (void *[]){(void *)1, &ns, NULL}));
  CHECK(cuLaunchCooperativeKernel(gpu.spin, 1, 1, 1, 1, 1, 1, 0, gpu.a, (void *[]){&ns}));
  CHECK(cuLaunchKernelEx(&(CUlaunchConfig){1, 1, 1, 1, 1, 1, .hStream = gpu.a}, gpu.spin, (void *[]){&ns}, NULL));
  CUevent end = mark(gpu.a);
  EXPECT(cuEventQuery(end), ==, CUDA_ERROR_NOT_READY);
  double released = now_ms();
  sem_post(gate);
  EXPECT(ms_between(start, end), ==, 5);
  EXPECT(now_ms() - released, >=, 5);
}

TEST(the_legacy_stream_orders_blocking_streams_only) {
  spin(gpu.a, FOREVER);
  sem_t *gate = hold(gpu.blocking);
  CUevent start = mark(gpu.blocking);
  spin(gpu.blocking, 1);
  spin(NULL, 2);
  spin(CU_STREAM_PER_THREAD, 4);
  CUevent end = mark(CU_STREAM_PER_THREAD);
  CHECK(cuStreamQuery(gpu.b));
  EXPECT(cuStreamQuery_ptsz(NULL), ==, CUDA_ERROR_NOT_READY);
  sem_post(gate);
  EXPECT(ms_between(start, end), ==, 7);
}

static void *spin_on_own_stream(void *ms) {
  CHECK(cuCtxSetCurrent(gpu.context));
  spin(CU_STREAM_PER_THREAD, *(double *)ms);
  return NULL;
}

TEST(per_thread_streams_are_apart_and_outlive_their_thread) {
  run_on_thread(spin_on_own_stream, &(double){FOREVER});
  spin_on_own_stream(&(double){1});
  CHECK(cuStreamSynchronize_ptsz(NULL));
  EXPECT(cuStreamQuery(NULL), ==, CUDA_ERROR_NOT_READY);
}

TEST(a_stream_waits_for_the_record_that_it_saw) {
  sem_t *gate = hold_both();
  CUevent start = mark(gpu.a);
  spin(gpu.a, 3);
  CUevent event = mark(gpu.a);
  CHECK(cuStreamWaitEvent(gpu.b, event, 0));
  spin(gpu.a, FOREVER);
  CHECK(cuEventRecord(event, gpu.a));
  spin(gpu.b, 1);
  CUevent end = mark(gpu.b);
  sem_post(gate);
  EXPECT(ms_between(start, end), ==, 4);
  EXPECT(cuEventQuery(event), ==, CUDA_ERROR_NOT_READY);
}

TEST(reused_handles_start_afresh) {
  spin(gpu.blocking, FOREVER);
  CUevent event = mark(gpu.blocking);
  CHECK(cuEventDestroy_v2(event));
  CHECK(cuStreamDestroy_v2(gpu.blocking));
  EXPECT_TRUE(new_event(0) == event);
  EXPECT_TRUE(new_stream(0) == gpu.blocking);
  CHECK(cuEventQuery(event));
  CHECK(cuStreamQuery(gpu.blocking));
  EXPECT(cuStreamQuery(NULL), ==, CUDA_ERROR_NOT_READY);
}

TEST(a_full_device_delays_other_streams) {
  sem_t *gate = hold_both();
  CUevent start = mark(gpu.a);
  fill_device(gpu.a, 5);
  spin(gpu.b, 1);
  CUevent end = mark(gpu.b);
  sem_post(gate);
  EXPECT(ms_between(start, end), ==, 6);
}

TEST(a_device_that_will_be_full_later_delays_nothing_now) {
  spin(gpu.a, FOREVER);
  fill_device(gpu.a, FOREVER);
  fill_device(gpu.b, 1);
  spin(gpu.b, 1);
  CHECK(cuStreamSynchronize(gpu.b));
  EXPECT(cuStreamQuery(gpu.a), ==, CUDA_ERROR_NOT_READY);
}

TEST(a_lazily_loaded_kernel_returns_but_runs_after_the_device_drains) {
  sem_t *gate = hold(gpu.a);
  CUevent start = mark(gpu.a);
  spin(gpu.a, 3);
  LAUNCH((CUfunction)library_kernel(), 1, 1, gpu.b, 1);
  CUevent end = mark(gpu.b);
  sem_post(gate);
  EXPECT(ms_between(start, end), ==, 4);
}

struct visit {
  pthread_t thread;
  double ms;
};

static void note_visit(void *visit) { *(struct visit *)visit = (struct visit){pthread_self(), now_ms()}; }

TEST(a_host_function_runs_on_a_driver_thread_after_earlier_work) {
  struct visit visit;
  double start = now_ms();
  spin(gpu.a, 5);
  CHECK(cuLaunchHostFunc(gpu.a, note_visit, &visit));
  CHECK(cuStreamSynchronize(gpu.a));
  EXPECT(visit.ms - start, >=, 5);
  EXPECT_TRUE(!pthread_equal(visit.thread, pthread_self()));
}

TEST(a_launch_waits_when_1024_are_ahead) {
  spin(gpu.a, FOREVER);
  for (int i = 1; i < 1024; i++) spin(gpu.a, 0);

  double start = now_ms();
  spin(gpu.b, 30);
  for (int i = 0; i < 1024; i++) spin(gpu.b, 0);
  EXPECT(now_ms() - start, >=, 30);
}

TEST_BEFORE_INIT(the_instant_switch_unbounds_the_queue) {
  setenv("GPUBLAME_SIM_INSTANT", "1", 1);
  set_up_gpu();
  sem_t *gate = hold(gpu.a);
  CUevent start = mark(gpu.a);
  for (int i = 0; i < 100000; i++) spin(gpu.a, 0);
  CUevent end = mark(gpu.a);
  sem_post(gate);
  EXPECT(ms_between(start, end), ==, 0.1);
}

static void *launch_until_locked_out(void *launches) {
  CHECK(cuCtxSetCurrent(gpu.context));
  for (;; usleep(1000)) {
    spin(gpu.b, 0);
    ++*(atomic_int *)launches;
  }
  return NULL;
}

static void *free_memory(void *unused) {
  CHECK(cuCtxSetCurrent(gpu.context));
  CHECK(cuMemFree_v2(device_memory(4)));
  return unused;
}

static void *set_limit(void *unused) {
  CHECK(cuCtxSetCurrent(gpu.context));
  CHECK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 2048));
  return unused;
}

/* Returns once the launches have stopped, and then started again. */
static void expect_lock_out(void *(*block)(void *)) {
  static atomic_int launches;
  pthread_t blocker, launcher;
  sem_t *gate = hold(gpu.a);
  CHECK(pthread_create(&launcher, NULL, launch_until_locked_out, &launches));
  CHECK(pthread_create(&blocker, NULL, block, NULL));
  int seen;
  do {
    seen = launches;
    usleep(100000);
  } while (launches != seen);
  sem_post(gate);
  CHECK(pthread_join(blocker, NULL));
  while (launches == seen) usleep(1000);
}

TEST(a_blocked_free_locks_out_other_threads) { expect_lock_out(free_memory); }
TEST(a_blocked_change_of_limit_locks_out_other_threads) { expect_lock_out(set_limit); }

static void *copy_to_pageable(void *unused) {
  CHECK(cuCtxSetCurrent(gpu.context));
  CHECK(cuMemcpyDtoHAsync_v2(&(int){0}, device_memory(4), 4, gpu.a));
  return unused;
}

TEST(a_blocked_pageable_copy_locks_nobody_out) {
  pthread_t copier;
  spin(gpu.a, FOREVER);
  CHECK(pthread_create(&copier, NULL, copy_to_pageable, NULL));
  for (int i = 0; i < 50; i++, usleep(1000)) spin(gpu.b, 0);
  CHECK(cuStreamSynchronize(gpu.b));
}
