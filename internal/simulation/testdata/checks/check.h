/* Checks of the simulation, each run in a process of its own. None puts an upper
 * bound on wall time: what must not wait is tried beside work that never ends. */
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <sim_cupti.h>
#include <sim_program.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#define FOREVER 3600e3
#define PTX SIM_PTX_HEADER SIM_PTX_KERNEL("spin") SIM_PTX_KERNEL("other")

void register_check(const char *name, void (*run)(void), bool needs_gpu);

#define DEFINE_CHECK(name, needs_gpu)                                                               \
  static void name(void);                                                                           \
  __attribute__((constructor)) static void add_##name(void) { register_check(#name, name, needs_gpu); } \
  static void name(void)
#define TEST(name) DEFINE_CHECK(name, true)
#define TEST_BEFORE_INIT(name) DEFINE_CHECK(name, false)

#define EXPECT(got, relation, want)                                                                     \
  do {                                                                                                  \
    long double got_ = (got), want_ = (want);                                                           \
    if (!(got_ relation want_)) {                                                                       \
      fprintf(stderr, "%s:%d: %s = %.15Lg, want %s %.15Lg\n", __FILE__, __LINE__, #got, got_, #relation, want_); \
      _exit(1);                                                                                         \
    }                                                                                                   \
  } while (0)
#define EXPECT_TRUE(condition) EXPECT(!!(condition), ==, true)

/* Made for each TEST. Streams a and b are non-blocking. */
extern struct gpu {
  CUcontext context;
  CUfunction spin, other;
  CUstream a, b, blocking;
} gpu;

void set_up_gpu(void);
void spin(CUstream, double ms);
CUevent mark(CUstream);
double ms_between(CUevent, CUevent);
CUkernel library_kernel(void);
void run_on_thread(void *(*run)(void *), void *argument);

/* Holds a stream until the result is posted, so that the times of what is queued
 * behind it do not depend on when this thread gets to run. */
sem_t *hold(CUstream);
/* Holds streams a and b together. */
sem_t *hold_both(void);
