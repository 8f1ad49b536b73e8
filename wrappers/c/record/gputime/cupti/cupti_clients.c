/* Making way for a program that uses CUPTI itself. */
#include "library.h"

/* CUPTI has one set of buffer callbacks, one clock and one set of enabled kinds.
 * Profilers set them in any order, and stopping later would undo what they set. */
static bool takes_over(const char *name) {
  return strcmp(name, "cuptiActivityRegisterCallbacks") == 0 || strcmp(name, "cuptiActivityRegisterTimestampCallback") == 0 ||
         strcmp(name, "cuptiActivityEnable") == 0;
}

/* Returns the function to hand out in place of the one that dlsym found, if any.
 * The driver serves only the copy of CUPTI that started first, even after
 * cuptiFinalize. So a program that brings a second one gets the first. */
void *gb_cupti_looked_up(const char *name, void *address) {
  if (!address) return NULL;
  if (takes_over(name) && gb_self.level == GB_IN_PROGRAM) gb_yield_timing();
  const struct dl_phdr_info *attached = gb_attached_cupti();
  return attached && !gb_object_holds(attached, address) ? gb_object_symbol(attached, name, NULL) : NULL;
}

static int call_through(const char *name, const char *version, void *first, void *second) {
  int (*next)(void *, void *) = gb_next_symbol(name, version);
  /* CUPTI may call its own functions while it serves us. */
  if (gb_self.level == GB_IN_PROGRAM) gb_yield_timing();
  return next ? next(first, second) : GB_ERROR_NOT_FOUND;
}

/* Each takes two words at most. */
#define EXPORT(name, major) \
  GB_EXPORT int gb_##name##_##major(void *first, void *second) { return call_through(#name, "libcupti.so." #major, first, second); } \
  __asm__(".symver gb_" #name "_" #major ", " #name "@libcupti.so." #major);

EXPORT(cuptiActivityRegisterCallbacks, 12)
EXPORT(cuptiActivityRegisterCallbacks, 13)
EXPORT(cuptiActivityRegisterTimestampCallback, 12)
EXPORT(cuptiActivityRegisterTimestampCallback, 13)
EXPORT(cuptiActivityEnable, 12)
EXPORT(cuptiActivityEnable, 13)
