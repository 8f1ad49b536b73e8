/* A small profiler of a program's own, which counts the kernels whose times fit its clock. It is
 * linked to CUPTI if LINKED is defined, and otherwise loads the one that CUPTI_PATH names. */
#pragma once

#include <dlfcn.h>
#include <sim_cupti.h>
#include <sim_program.h>

#ifdef LINKED
#define CUPTI(name) name
#else
#define CUPTI(name) ((__typeof__(&name))dlsym(dlopen(getenv("CUPTI_PATH"), RTLD_LAZY), #name))
#endif

static struct {
  int kernels;
  uint64_t began;
} profiler;

/* A day ahead of the usual one. */
static inline uint64_t own_clock(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return (now.tv_sec + 86400) * 1000000000ull + now.tv_nsec;
}

static void lend(uint8_t **buffer, size_t *size, size_t *most) {
  *buffer = malloc(*size = 1 << 16);
  *most = 0;
}

static void count(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t valid) {
  (void)context, (void)stream, (void)size;
  for (CUpti_Activity *record = NULL; CUPTI(cuptiActivityGetNextRecord)(buffer, valid, &record) == 0;) {
    const CUpti_ActivityKernel10 *kernel = (void *)record;
    if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) continue;
    if (kernel->start - profiler.began + 1000000 < 60000000000 && kernel->end > kernel->start) profiler.kernels++;
    else fprintf(stderr, "a kernel ran from %lu to %lu, in a session that began at %lu\n", kernel->start, kernel->end, profiler.began);
  }
  free(buffer);
}
