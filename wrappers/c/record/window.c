/* Recording only part of a run. The collector decides what counts; this file
 * only spares the program the cost of what would not. */
#include "library.h"

#include <fnmatch.h>

void gb_follow_control(void) {
  /* CUPTI allocates as it starts, which would break a capture. Calls are recorded
   * during one anyway, so only GPU times wait for it. */
  if (gb_is_capturing()) {
    if (gb_is_wanted() && !gb.light) gb_swap_if(&gb.shared->status.timing, GB_TIMING_NOT_STARTED, GB_TIMING_POSTPONED);
    return;
  }
  if (!gb_swap_if(&gb.switching, 0, 1)) return;
  bool wanted = gb_is_wanted();
  if (wanted != gb.recording) {
    if (!wanted) gb_store(&gb.recording, false);
    if (gb_load(&gb.driver_started)) {
      gb_switch_timing(wanted, false);
      if (wanted) gb_store(&gb.shared->status.resumed_at, gb_now());
    }
    gb_store(&gb.recording, wanted);
  }
  gb_release(&gb.switching);
}

/* Starts recording at once: the range may be over before the collector hears of it. */
static void enter_range(void) {
  uint32_t *control = &gb.shared->status.control;
  for (uint32_t old; ((old = gb_load(control)) & GB_CONTROL_MASK) != GB_CONTROL_PAUSE;) {
    /* The count above the mask makes a collector that is about to pause fail. */
    if (gb_swap_if(control, old, ((old | GB_CONTROL_MASK) + 1) | GB_CONTROL_RECORD)) break;
  }
  gb_follow_control();
}

void gb_record_mark(struct gb_thread *thread, enum gb_mark_kind kind, uint64_t id, const char *name, struct gb_site site) {
  bool chosen = name && gb.range && (strcmp(gb.range, name) == 0 || fnmatch(gb.range, name, 0) == 0);
  if (chosen) enter_range();
  size_t length = name ? strnlen(name, GB_MAX_RANGE_NAME) : 0;
  struct gb_mark_record *record = gb_reserve(thread, GB_RECORD_MARK, sizeof *record + length);
  if (!record) return;
  *record = (struct gb_mark_record){record->header, site, gb_now(), id, kind, length, chosen};
  if (name) memcpy(record + 1, name, length);
  gb_commit(thread, &record->header);
  /* While CUPTI started, the collector saw no range yet, and may have paused again. */
  if (chosen) enter_range();
}

/* The time from cuProfilerStart to cuProfilerStop is a range, if it is asked for. */
void gb_profiler_switched(struct gb_thread *thread, bool on) {
  static const char name[] = "cudaProfilerStart";
  if (gb.range && strcmp(gb.range, name) == 0)
    gb_record_mark(thread, on ? GB_MARK_START : GB_MARK_END, UINT64_MAX, on ? name : NULL, (struct gb_site){0});
}
