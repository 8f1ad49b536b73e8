/* Keeping a thread's stopwatch in step with the system's clock. */
#include "library.h"

__thread struct gb_stopwatch gb_stopwatch;

enum {
  RANGE_NS = 1000000,
  MEASURING_NS = 16000000,
  /* Two rates agree within one part in this many, and the one in use is that much low. */
  TOLERANCE = 32768,
};

/* Ticks that jump, as after a migration or a suspension, give rates that disagree. */
static void measure_rate(struct gb_stopwatch *watch) {
  uint64_t ticks = watch->started - watch->base_ticks;
  uint64_t rate = ticks ? ((__uint128_t)(watch->start - watch->base_time) << 32) / ticks : 0;
  rate -= rate / TOLERANCE;
  bool steady = rate && (rate > watch->rate ? rate - watch->rate : watch->rate - rate) <= rate / TOLERANCE;
  watch->range = steady ? ((uint64_t)RANGE_NS << 32) / rate : 0;
  watch->rate = rate;
  watch->base_ticks = watch->started;
  watch->base_time = watch->start;
}

int64_t gb_restart_stopwatch(void) {
  struct gb_stopwatch *watch = &gb_stopwatch;
  uint64_t before = gb_ticks();
  int64_t now = gb_clock(CLOCK_MONOTONIC);
  uint64_t after = gb_ticks();
  /* A reading that takes longer was interrupted, or needs a system call: the kernel
   * then has its own doubts about the ticks. One that takes none may be of a counter
   * that is coarser than the clock, as an emulator's is. */
  if (after == before || after - before > gb_slowest_reading()) return now;
  watch->started = after;
  watch->start = now;
  if (now - watch->base_time >= MEASURING_NS) measure_rate(watch);
  return now;
}
