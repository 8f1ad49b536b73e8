/* The source of GPU times that needs no CUPTI: what it does around the program's calls. */
#include "events.h"

#include <stdlib.h>

enum {
  MOST_REFUSALS = 16, RETRY_NS = 200000,
  /* The first question about an event costs many times what the next does, so launches read pairs only this often. */
  READ_PERIOD_NS = 25000000,
};

static int refusals; /* in a row */
static int64_t retry_at[GB_UNSEEN + 1]; /* by priority, once there was no pair to be had */
static int64_t read_at;
static int unread;   /* pairs, in all contexts; too high after one is destroyed */

static enum gb_timing start(bool before_contexts) {
  (void)before_contexts;
  /* A launch then returns after its kernel, and the second event would come too late to tell its length. */
  const char *blocking = getenv("CUDA_LAUNCH_BLOCKING");
  if ((blocking && atoi(blocking)) || !gb_bind_event_functions()) return GB_TIMING_REFUSED;
  gb_store(&gb.uses_events, true);
  return GB_TIMING_ON;
}

/* Launches are not seen during a pause. */
static void switch_to(bool on) { (void)on; }

static void after_fork(void) {
  gb.uses_events = false;
  gb_pairs_after_fork();
}

const struct gb_time_source gb_events_source = {.start = start, .switch_to = switch_to, .after_fork = after_fork};

static __attribute__((noinline)) void begin_measuring(struct gb_call *call, uint64_t stream, uint32_t key, enum gb_priority priority) {
  GB_KEEP_ERRNO;
  /* In a capture, events would become nodes of the graph. */
  if (gb_load(&refusals) >= MOST_REFUSALS || gb_is_capturing()) return;
  bool refused = false;
  struct gb_pair *pair = call->pair = gb_begin_pair(stream, priority, &refused);
  if (refused) gb_add(&refusals, 1);
  call->reads_measurements = !pair || call->start - gb_load(&read_at) > READ_PERIOD_NS;
  if (!pair) {
    gb_store(&retry_at[priority], call->start + RETRY_NS);
    return;
  }
  pair->record.issued = gb_now();
  pair->record.start = call->start;
  pair->record.tid = gb_self.slot->tid;
  pair->key = key;
  gb_count_measurement(key, call->start);
  gb_store(&refusals, 0);
  /* With a driver that refuses all events, this never happens, and the run has no GPU times. */
  if (!gb_load(&gb.shared->status.estimates_start)) gb_swap_if(&gb.shared->status.estimates_start, 0, call->start);
}

GB_HOT void gb_before_work(struct gb_call *call, uint64_t stream, uint64_t shape, bool is_async) {
  call->is_async = is_async;
  /* One kernel, with one grid, can be given work of several sizes. What came before tells them apart. */
  uint32_t own = gb_hash(shape + call->function, 32), key = gb_hash((uint64_t)gb_self.last_shape << 32 | own, 32);
  call->shape = gb_self.last_shape = own;
  enum gb_priority priority = gb_choose_launch(key, call->start);
  if (priority != GB_NOT_MEASURED && call->start >= gb_load(&retry_at[priority])) begin_measuring(call, stream, key, priority);
}

/* After a copy that blocks, an event would be work that the program knows nothing of: a query could find its stream busy. */
static bool leaves_work_queued(const struct gb_call *call) {
  return call->role != GB_ROLE_COPY || (call->is_async && call->operands.from != GB_MEMORY_PAGEABLE && call->operands.to != GB_MEMORY_PAGEABLE);
}

void gb_end_measuring(struct gb_call *call, int result) {
  GB_KEEP_ERRNO;
  call->pair->record.returned = gb_now();
  gb_add(&unread, 1);
  gb_end_pair(call->pair, result == 0 && leaves_work_queued(call));
}

void gb_read_measurements(struct gb_thread *thread, const struct gb_call *call) {
  if (gb_load(&unread) <= 0 || gb_load(&gb.captures)) return;
  gb_store(&read_at, call->start);
  gb_add(&unread, -gb_read_pairs(thread, call->role == GB_ROLE_COPY ? NULL : call->pair));
}
