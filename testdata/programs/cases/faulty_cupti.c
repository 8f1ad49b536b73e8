/* A CUPTI in front of the simulated one, which prints how it is set up. With FAULT
 * it refuses the function of that name, or spoils the times of kernels. */
#include <dlfcn.h>
#include <sim_cupti.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int has_fault(const char *name) { return getenv("FAULT") && strcmp(getenv("FAULT"), name) == 0; }

#define NEXT(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define QUIET(name, parameters, ...) \
  CUptiResult name parameters { return NEXT(name)(__VA_ARGS__); }
#define LOGGED(name, parameters, ...)                                               \
  CUptiResult name parameters {                                                     \
    puts(#name);                                                                    \
    return has_fault(#name) ? CUPTI_ERROR_NOT_SUPPORTED : NEXT(name)(__VA_ARGS__); \
  }

LOGGED(cuptiActivityRegisterTimestampCallback, (CUpti_TimestampCallbackFunc clock), clock)
LOGGED(cuptiSetThreadIdType, (CUpti_ActivityThreadIdType type), type)
LOGGED(cuptiActivityRegisterCallbacks, (CUpti_BuffersCallbackRequestFunc lend, CUpti_BuffersCallbackCompleteFunc take), lend, take)
LOGGED(cuptiActivityEnable, (CUpti_ActivityKind kind), kind)
LOGGED(cuptiActivityDisable, (CUpti_ActivityKind kind), kind)
QUIET(cuptiActivityEnableDriverApi, (uint32_t function, uint8_t on), function, on)
QUIET(cuptiActivityFlushAll, (uint32_t flags), flags)
QUIET(cuptiActivityGetNumDroppedRecords, (CUcontext context, uint32_t stream, size_t *dropped), context, stream, dropped)

int cuptiFinalize(void) { abort(); }
int cuptiSubscribe(void) { abort(); }

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t size, CUpti_Activity **record) {
  CUptiResult result = NEXT(cuptiActivityGetNextRecord)(buffer, size, record);
  static int kernels;
  if (result == CUPTI_SUCCESS && (*record)->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && has_fault("times")) {
    CUpti_ActivityKernel10 *kernel = (void *)*record;
    if (++kernels == 2) kernel->start = kernel->end = 0;
    if (kernels == 4) kernel->end = kernel->start - 1000;
  }
  return result;
}
