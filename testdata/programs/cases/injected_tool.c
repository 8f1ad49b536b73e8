/* A tool for CUDA_INJECTION64_PATH, which prints at exit how many kernels it saw. */
#include "profiler.h"

static void report(void) {
  CHECK(CUPTI(cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
  printf("tool=%d\n", profiler.kernels);
}

int InitializeInjection(void) {
  CHECK(CUPTI(cuptiGetTimestamp)(&profiler.began));
  CHECK(CUPTI(cuptiActivityRegisterCallbacks)(lend, count));
  CHECK(CUPTI(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
  return atexit(report) == 0;
}
