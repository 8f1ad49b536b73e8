/* What happens around every wrapped call. */
#include "library.h"

#include "libraries.h"

enum {
  SLOW_NS = 10000,
  /* A launch that returns sooner is never taken for a wait. */
  BLOCKED_NS = 50000,
  /* A spinning poll is recorded this often, after the answers that make it one. */
  POLL_INTERVAL_NS = 200000,
  POLL_ANSWERS = 3,
};

static bool is_runtime(unsigned function) { return function >= GB_DRIVER_END; }

/* Under a runtime wrapper the stack starts at that wrapper's caller, which
 * leaves the runtime's own frames out, and serves all its driver calls. A wrapped
 * library's call does the same for all calls under it. */
static inline struct gb_site site_of(struct gb_thread *thread, struct gb_call *call, bool with_stack) {
  struct gb_call *outermost = thread->runtime_call ? thread->runtime_call : call;
  struct gb_site site = {.callee = {call->function, thread->runtime_call ? outermost->function : 0}};
  bool in_library = gb_in_library(outermost->frame);
  if (in_library) site.callee.runtime = gb_library_call.function;
  if (!with_stack) return site;
  if (outermost->stack == GB_STACK_NONE) {
    outermost->stack = gb_call_stack(thread, in_library ? gb_library_call.frame : outermost->frame);
    outermost->python = gb_python_stack(thread, false);
  }
  site.stack = outermost->stack;
  site.python = outermost->python;
  return site;
}

/* While paused, the library only keeps track of streams and graphs. */
static int role_of(unsigned function) {
  int role = gb.roles[function];
  bool busywork = gb_makes_work(role) || role == GB_ROLE_WAIT || role == GB_ROLE_POLL || role == GB_ROLE_EVENT;
  return is_runtime(function) || (busywork && !gb.recording && gb.captures <= 0) ? GB_ROLE_FLAG : role;
}

static inline void publish_start(struct gb_thread *thread, struct gb_call *call, bool with_stack) {
  struct gb_thread_slot *slot = thread->slot;
  slot->site = site_of(thread, call, with_stack);
  slot->stream = call->operands.stream;
  slot->handle = call->operands.handle;
  call->start = gb_now();
  if (!thread->runtime_call || thread->runtime_call == call) gb_store(&slot->call_start, call->start);
}

/* What only a first call does is kept out of the way of the others, errno included. */
static __attribute__((noinline, cold)) void *find_target(unsigned function) {
  GB_KEEP_ERRNO;
  return gb_symbol_target(function);
}

static __attribute__((noinline, cold)) bool get_ready(struct gb_thread *thread, unsigned function) {
  GB_KEEP_ERRNO;
  gb_notice_fork();
  if (!thread->ready && !gb_prepare_thread(thread)) return false;
  if (gb_is_wanted() != gb.recording) gb_follow_control();
  void (*errand)(void) = gb_load(&gb.errand);
  if (errand) errand();
  /* For a program whose cuInit was not seen. */
  if (!gb.driver_started && gb_makes_work(role_of(function))) gb_start_driver(false);
  return true;
}

GB_HOT static __attribute__((noinline)) void publish_start_with_stack(struct gb_thread *thread, struct gb_call *call) {
  GB_KEEP_ERRNO;
  call->entered = gb_now();
  publish_start(thread, call, true);
  thread->wait_start = call->start;
  if (gb.light) gb_begin_launch_context(thread, thread->slot->site);
}

GB_HOT void *gb_enter(struct gb_call *call, unsigned function, enum gb_route route, uint64_t stream, uint64_t handle, void *frame) {
  struct gb_thread *thread = &gb_self;
  void *target = gb_load(&gb.targets[route][function]);
  if (!target && route == GB_BY_SYMBOL) target = find_target(function);
  call->role = 0;
  call->may_measure = false;
  if (gb.roles[function] == GB_ROLE_SKIP && route == GB_BY_SYMBOL) gb_store(&gb_shortcuts[function], target);
  int level = gb_is_in_program(thread, frame) ? GB_IN_PROGRAM : thread->level, inner = is_runtime(function) ? GB_IN_RUNTIME : GB_IN_DRIVER;
  if (!target || level >= inner || gb.roles[function] == GB_ROLE_SKIP) return target;

  gb_set_level(thread, GB_IN_DRIVER);
  if ((!thread->ready || !gb_lineage.has_mapping || gb_is_wanted() != gb.recording || !gb.driver_started || gb.errand) && !get_ready(thread, function)) {
    gb_set_level(thread, level);
    return target;
  }
  call->frame = frame;
  if (level == GB_IN_PROGRAM) {
    thread->entry.frame = frame;
    thread->entry.return_address = call->frame[1];
  }
  call->operands = (struct gb_operands){.stream = stream, .handle = handle};
  call->stack = GB_STACK_NONE;
  call->function = function;
  call->role = role_of(function);
  call->recorded = false;
  call->may_measure = gb.uses_events && gb_makes_work(call->role);
  call->entered = call->shape = 0;
  call->reads_measurements = false;
  call->pair = NULL;
  if (gb.captures) gb_captures_before_call(call);
  if (is_runtime(function)) thread->runtime_call = call;
  if (call->role == GB_ROLE_WAIT || call->role == GB_ROLE_COPY) publish_start_with_stack(thread, call);
  else publish_start(thread, call, false);
  gb_set_level(thread, inner == GB_IN_DRIVER ? GB_IN_TARGET : inner);
  return target;
}

GB_HOT static void record(struct gb_thread *thread, struct gb_call *call, int64_t end, bool with_stack) {
  struct gb_site site = site_of(thread, call, with_stack);
  /* A stream that the program made has one context, which the call before has told. */
  bool same_context = call->role == GB_ROLE_KERNEL && call->operands.stream > GB_PER_THREAD_STREAM && call->operands.stream == thread->last_stream;
  if (!is_runtime(call->function) && !same_context) gb_note_context(thread);
  thread->last_stream = call->operands.stream;
  if (call->role != GB_ROLE_POLL) thread->poll.key = 0;
  if (thread->runtime_call) thread->runtime_call->recorded = true;
  if ((thread->masked || (!thread->armed && gb.sampling)) && !thread->counted_masked) {
    thread->counted_masked = true;
    gb_add(&gb.shared->status.masked_threads, 1);
  }
  struct gb_call_record *record = gb_reserve(thread, GB_RECORD_CALL, sizeof *record);
  if (!record) return;
  record->site = site;
  record->start = call->start;
  record->end = end;
  record->operands = call->operands;
  /* Most of it is the stack. The collector knows what the rest takes. */
  if (with_stack) {
    int64_t cost = (gb_now() - end + (call->entered ? call->start - call->entered : 0)) / GB_COST_UNIT_NS;
    record->operands.cost = cost < UINT16_MAX ? cost : UINT16_MAX;
  }
  if (call->may_measure && gb_load(&gb.shared->status.estimates_start)) {
    record->operands.flags = GB_CALL_ESTIMATED | (call->pair ? GB_CALL_MEASURED : 0);
    if (call->role != GB_ROLE_COPY) record->operands.other = call->shape;
  }
  gb_commit(thread, &record->header);
  if (gb_load(&gb.shared->status.collector_rests)) gb_wake_collector();
}

static bool is_redundant_poll(struct gb_thread *thread, const struct gb_call *call, int64_t end) {
  const uint64_t *frame = (thread->runtime_call ? thread->runtime_call : call)->frame;
  uint64_t key = ((call->operands.stream ^ call->operands.handle) * GB_HASH_FACTOR ^ frame[1]) * GB_HASH_FACTOR ^ (uint64_t)frame;
  if (call->operands.result != GB_ERROR_NOT_READY) key = 0;
  if (key && key == thread->poll.key) {
    if (thread->poll.answers >= POLL_ANSWERS && end - thread->poll.recorded_at < POLL_INTERVAL_NS) return true;
  } else {
    thread->poll.key = key;
    thread->poll.answers = 0;
  }
  thread->poll.answers++;
  thread->poll.recorded_at = end;
  return false;
}

static inline bool takes_stack(struct gb_thread *thread, struct gb_call *call, int64_t end) {
  if (!gb.light) return true;
  if (!call->may_measure) return end - call->start >= BLOCKED_NS;
  if (call->role != GB_ROLE_KERNEL) return true;
  uint32_t context = gb_next_launch_context(thread, call->operands.handle, call->shape);
  call->shape |= (uint64_t)context << 32;
  return gb_needs_launch_stack(thread, context, end) || call->pair || end - call->start >= BLOCKED_NS;
}

static inline void record_submission(struct gb_thread *thread, struct gb_call *call, int64_t end) {
  /* CUPTI names the kernels that run, but not those that are captured. */
  if (call->role == GB_ROLE_KERNEL && call->operands.result == 0 && (gb.captures > 0 || !gb_is_timing()))
    gb_name_launched_kernel(thread, call->operands.handle);
  record(thread, call, end, takes_stack(thread, call, end));
}

/* Any call may be the one that reports a GPU fault. */
static bool is_new_failure(struct gb_thread *thread, int result) {
  enum { LAST_EVERYDAY_ERROR = 209 };
  if (result <= LAST_EVERYDAY_ERROR || result == GB_ERROR_NOT_FOUND || result == thread->last_failure) return false;
  thread->last_failure = result;
  return true;
}

static __attribute__((noinline)) void record_by_role(struct gb_thread *thread, struct gb_call *call, int64_t end) {
  bool slow = end - call->start >= SLOW_NS && gb.recording;
  switch (call->role) {
  case GB_ROLE_INIT:
  case GB_ROLE_MODULE:
  case GB_ROLE_PROFILER_START:
  case GB_ROLE_PROFILER_STOP:
  case GB_ROLE_FLAG:
    if ((slow || is_new_failure(thread, call->operands.result)) && !call->recorded) record(thread, call, end, true);
    break;
  case GB_ROLE_NOTE:
  case GB_ROLE_EVENT:
  case GB_ROLE_CAPTURE:
  case GB_ROLE_CAPTURED:
  case GB_ROLE_RESET:
    record(thread, call, end, slow);
    break;
  case GB_ROLE_POLL:
    if (!is_redundant_poll(thread, call, end)) record(thread, call, end, true);
    break;
  }
}

/* A capture that has gone wrong is ended too. */
static bool ended_capture(int result) {
  enum { INVALIDATED = 901, UNJOINED = 904 };
  return result == 0 || result == INVALIDATED || result == UNJOINED;
}

static __attribute__((noinline)) void note_effects(struct gb_thread *thread, const struct gb_call *call) {
  int result = call->operands.result;
  if (call->role == GB_ROLE_CAPTURED && ended_capture(result)) gb_capture_ends(call->operands.stream);
  if (result != 0) return;
  if (call->role == GB_ROLE_INIT) gb_start_driver(true);
  if (call->role == GB_ROLE_CAPTURE) gb_capture_began(call->operands.stream);
  if (call->role == GB_ROLE_MODULE || call->role == GB_ROLE_RESET) gb_add(&gb.handle_epoch, 1);
  if (call->role == GB_ROLE_PROFILER_START) gb_profiler_switched(thread, true);
  if (call->role == GB_ROLE_PROFILER_STOP) gb_profiler_switched(thread, false);
}

/* The sample is placed inside the call, so that a wait's ticks stay the wait's. */
static __attribute__((noinline)) void record_deferred_sample(struct gb_thread *thread, struct gb_call *call, int64_t end) {
  int64_t weight = __atomic_exchange_n(&thread->deferred_weight, 0, __ATOMIC_RELAXED), time = thread->deferred_time;
  time = time < call->start ? call->start : time >= end ? end - 1 : time;
  gb_record_sample(thread, site_of(thread, call, true), time, weight);
}

GB_HOT static __attribute__((noinline)) void account_for(struct gb_thread *thread, struct gb_call *call, int64_t end) {
  GB_KEEP_ERRNO;
  if (thread->deferred_weight) record_deferred_sample(thread, call, end);
  if (call->role == GB_ROLE_KERNEL || call->role == GB_ROLE_SUBMIT) {
    record_submission(thread, call, end);
  } else if (call->role == GB_ROLE_WAIT || call->role == GB_ROLE_COPY) {
    record(thread, call, end, true);
  } else {
    record_by_role(thread, call, end);
    note_effects(thread, call);
  }
  /* After these, earlier work is likely to be over. */
  bool has_waited = call->role == GB_ROLE_WAIT || call->role == GB_ROLE_COPY || call->role == GB_ROLE_POLL;
  if (gb.uses_events && (call->reads_measurements || (has_waited && call->operands.result == 0))) gb_read_measurements(thread, call);
}

GB_HOT void gb_leave(struct gb_call *call, int result) {
  if (!call->role) return;
  /* Inside the call, since an event waits for room in the launch queue as a launch does. */
  if (call->pair) gb_end_measuring(call, result);
  int64_t end = gb_now();
  struct gb_thread *thread = &gb_self;
  gb_set_level(thread, GB_IN_DRIVER);
  /* It is 0 already, and a narrow store would stall the copy into the ring. */
  if (result) call->operands.result = result;
  bool uneventful = call->role == GB_ROLE_FLAG && end - call->start < SLOW_NS && !thread->deferred_weight && !result;
  /* Not ready only in the child of a fork that happened inside the call. */
  if (thread->ready && !uneventful) account_for(thread, call, end);
  if (thread->runtime_call == call) thread->runtime_call = NULL;
  if (thread->runtime_call) {
    thread->slot->site.callee.function = thread->runtime_call->function;
  } else if (thread->ready) {
    /* Release pairs with the collector's load: a call that it does not see in
     * progress is already in the ring. */
    gb_store(&thread->slot->call_start, 0);
  }
  gb_set_level(thread, thread->runtime_call ? GB_IN_RUNTIME : GB_IN_PROGRAM);
}
