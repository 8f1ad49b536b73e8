/* Programs that meet a GPU fault, under sticky_driver.c. */
#include <dlfcn.h>

#include "cases.h"

static void fail_with(const char *error) { ((void (*)(int))dlsym(RTLD_DEFAULT, "fail_with"))(atoi(error)); }

/* Each argument is an error, for a process of its own. */
CASE(in_syncs) {
  for (; *arguments; arguments++) {
    pid_t child = fork();
    if (child) {
      await_child(child);
      continue;
    }
    start_gpu();
    fail_with(*arguments);
    exit(!cuCtxSynchronize());
  }
}

/* The call returns at once, and is of a kind that is otherwise recorded only if slow. */
CASE(in_allocation) {
  start_gpu();
  RUN(light, 1);
  device_memory(8);
  fail_with("700");
  EXPECT(cuMemAlloc_v2(&(CUdeviceptr){0}, 8) == 700);
}

SITE void failing_sync(void) { EXPECT(cuCtxSynchronize() == 719); }

/* A server that catches the error, and lives on. */
CASE(survived) {
  start_gpu();
  RUN(light, 1);
  sleep_ms(1100);
  fail_with("719");
  failing_sync();
  sleep_ms(2100);
}
