/* Choosing a source of GPU times, and telling the collector how its start went. */
#include "gputime.h"

static bool tried;

/* CUPTI's outcome is the one reported: the collector learns of the events from the calls that they measure. */
static void start(bool before_contexts) {
  struct gb_status *status = &gb.shared->status;
  int64_t began = gb_now();
  enum gb_timing outcome = GB_TIMING_DISABLED;
  if (!gb.cupti_path || strcmp(gb.cupti_path, "none") != 0) {
    outcome = gb.light ? GB_TIMING_NOT_STARTED : gb_cupti_source.start(before_contexts);
    if (outcome != GB_TIMING_ON) gb_events_source.start(before_contexts);
  }
  status->timing_start = gb_now();
  status->timing_cost = status->timing_start - began;
  gb_store(&status->timing, outcome);
}

void gb_switch_timing(bool on, bool before_contexts) {
  if (on && !__atomic_exchange_n(&tried, true, __ATOMIC_ACQ_REL)) start(before_contexts);
  else if (gb_load(&gb.uses_events)) gb_events_source.switch_to(on);
  else gb_cupti_source.switch_to(on);
}

void gb_timing_after_fork(void) {
  gb_cupti_source.after_fork();
  gb_events_source.after_fork();
}
