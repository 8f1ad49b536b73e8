/* Choosing a source of GPU times, and telling the collector how its start went. */
#include "gputime.h"

static const struct gb_time_source *const source = &gb_cupti_source;
static bool tried;

static void start(bool before_contexts) {
  struct gb_status *status = &gb.shared->status;
  int64_t began = gb_now();
  enum gb_timing outcome = source->start(before_contexts);
  status->timing_start = gb_now();
  status->timing_cost = status->timing_start - began;
  gb_store(&status->timing, outcome);
}

void gb_switch_timing(bool on, bool before_contexts) {
  if (gb.light) return;
  if (on && !__atomic_exchange_n(&tried, true, __ATOMIC_ACQ_REL)) start(before_contexts);
  else source->switch_to(on);
}

void gb_timing_after_fork(void) { source->after_fork(); }
