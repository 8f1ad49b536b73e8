/* What happens around every traced call. Its arguments are published before it is
 * made, so that they outlive a crash inside it. */
#include "trace.h"

#include "libraries.h"

__thread struct gb_traced_thread gb_traced_self;

static void *target_of(unsigned function, enum gb_route route) {
  if (route == GB_BY_ROUTER) return gb_routed_target;
  if (route == GB_BY_INJECTION) return NULL;
  void *target = gb_load(&gb.targets[route][function]);
  if (!target && route == GB_BY_SYMBOL) {
    gb_settings();
    target = gb_symbol_target(function);
  }
  return target == gb_absent ? NULL : target;
}

static bool write_entry(const struct gb_traced *call, bool missing) {
  const struct gb_plan *plan = &gb_plans[call->function];
  size_t size = sizeof(struct gb_enter_record) + plan->arguments_size + plan->most_followed;
  /* Room for the exit too: whichever of the two starts a chunk, the wait comes here. */
  if (!gb_await_reader(size + sizeof(struct gb_leave_record) + plan->result_size + 64)) return false;
  struct gb_enter_record *record = gb_await_room(GB_RECORD_ENTER, size);
  if (!record) return false;
  record->function = call->function;
  record->flags = (missing ? GB_ENTER_MISSING : 0) | (gb_is_on_stack((void *)call->frame, 0) ? GB_ENTER_ON_STACK : 0);
  record->frame = call->frame;
  uint8_t *end = (uint8_t *)(record + 1) + plan->arguments_size;
  if (plan->arguments_size) memcpy(record + 1, call->arguments, plan->arguments_size);
  if (plan->follow_count) end = gb_follow(call, NULL, end);
  record->start = gb_now();
  gb_commit_up_to(&record->header, end);
  return true;
}

void *gb_trace_enter(struct gb_traced *call, unsigned function, enum gb_route route, const void *arguments, void *frame) {
  GB_KEEP_ERRNO;
  struct gb_traced_thread *thread = &gb_traced_self;
  void *target = target_of(function, route);
  bool missing = !target && route != GB_BY_INJECTION;
  /* Another interposer, which we have called, calls what it has looked up. */
  bool is_echo = route == GB_BY_LOOKUP && function == thread->function && (uint64_t)frame < thread->frame;
  call->function = 0;
  if (!gb.active || is_echo) return target;
  /* Any other work comes between a copy and its sync, and may reuse the memory. */
  uint64_t copy_stream = thread->copy_stream;
  if (function < GB_DRIVER_END && !gb_plans[function].only_asks) thread->copy_stream = 0;
  if (gb.roles[function] == GB_ROLE_SKIP && !missing) return target;
  /* A signal handler has interrupted a record, unless another interposer is passing on our own question. */
  if (gb_self.level != GB_IN_PROGRAM && !gb_plans[function].only_asks && gb.shared) gb_add(&gb.shared->status.lost_records, 1);
  if (!gb_begin_writing()) return target;
  *call = (struct gb_traced){.arguments = arguments, .frame = (uint64_t)frame, .function = function, .copy_stream = copy_stream,
                             .outer_frame = thread->frame, .outer_function = thread->function};
  if (write_entry(call, missing)) {
    thread->frame = call->frame;
    thread->function = route == GB_BY_SYMBOL ? function : 0;
  } else {
    call->function = 0;
  }
  gb_end_writing();
  return target;
}

void gb_trace_leave(struct gb_traced *call, const void *result) {
  if (!call->function) return;
  int64_t now = call->end ? call->end : gb_now();
  GB_KEEP_ERRNO;
  gb_traced_self.frame = call->outer_frame;
  gb_traced_self.function = call->outer_function;
  if (!gb_begin_writing()) return;
  const struct gb_plan *plan = &gb_plans[call->function];
  bool succeeded = !plan->has_status || gb_field32(result, 0) == 0;
  if (succeeded && call->function < GB_DRIVER_END && !plan->only_asks) gb_tracer.driver_answered = true;
  struct gb_leave_record *record = gb_await_room(GB_RECORD_LEAVE, sizeof *record + plan->result_size + plan->most_followed);
  if (record) {
    *record = (struct gb_leave_record){record->header, 0, now, call->frame, call->digest};
    uint8_t *end = (uint8_t *)(record + 1) + plan->result_size;
    if (plan->result_size == 4) memcpy(record + 1, result, 4);
    else if (plan->result_size) memcpy(record + 1, result, plan->result_size);
    if (plan->follow_count && succeeded) end = gb_follow(call, result ? result : "", end);
    gb_commit_up_to(&record->header, end);
  }
  gb_end_writing();
}

void gb_trace_launched(struct gb_traced *call, void *kernel) {
  if (!call->function) return;
  call->end = gb_now();
  GB_KEEP_ERRNO;
  if (!gb_begin_writing()) return;
  if (gb_map_workspace(&gb_self)) gb_name_launched_kernel(&gb_self, (uint64_t)kernel);
  gb_end_writing();
}

void gb_trace_unloaded(void) { gb_add(&gb.handle_epoch, 1); }
