/* Noticing a program that links to CUPTI start to use it. Those that look it up
 * are noticed by the dlsym hook. */
#include "library.h"

static int call_through(const char *name, const char *version, void *first, void *second, void *third) {
  int (*next)(void *, void *, void *) = gb_next_symbol(name, version);
  gb_yield_timing(name, next);
  return next ? next(first, second, third) : GB_ERROR_NOT_FOUND;
}

/* Both take pointers only, and three at most. */
#define EXPORT(name, major) \
  GB_EXPORT int gb_##name##_##major(void *first, void *second, void *third) { \
    return call_through(#name, "libcupti.so." #major, first, second, third); \
  } \
  __asm__(".symver gb_" #name "_" #major ", " #name "@libcupti.so." #major);

EXPORT(cuptiActivityRegisterCallbacks, 12)
EXPORT(cuptiActivityRegisterCallbacks, 13)
EXPORT(cuptiSubscribe, 12)
EXPORT(cuptiSubscribe, 13)
