/* What the sources that are shared with record ask of the parts that tracing leaves out. */
#include "trace.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

void gb_start_sampling(void) {}
void gb_arm(struct gb_thread *thread) {}
void gb_disarm(struct gb_thread *thread) {}
void gb_find_python(void) {}
void gb_switch_timing(bool on, bool before_contexts) {}
void gb_timing_after_fork(void) {}
void gb_before_ending(void) {}
void *gb_cupti_looked_up(const char *name, void *address) { return NULL; }
void gb_capture_ends(uint64_t stream) {}
void gb_captures_after_fork(void) {}
bool gb_end_escaped_call(struct gb_thread *thread, uint64_t here) { return false; }
