/* Calls that never return, because a signal handler or a callback left them by
 * longjmp or an exception. All of it is safe in a signal handler. */
#include "library.h"

/* A program may keep its handlers' stack in one of its frames, above the call's. */
static bool on_signal_stack(uint64_t address) {
  stack_t stack;
  return sigaltstack(NULL, &stack) == 0 && !(stack.ss_flags & SS_DISABLE) && address - (uint64_t)stack.ss_sp < stack.ss_size;
}

/* It counts as failed, so nothing is concluded about the work that it waited for. */
static void record_wait(struct gb_thread *thread) {
  enum { ERROR_UNKNOWN = 999 };
  const struct gb_thread_slot *slot = thread->slot;
  struct gb_call_record *record = gb_reserve(thread, GB_RECORD_CALL, sizeof *record);
  if (!record) return;
  record->site = slot->site;
  record->start = thread->wait_start;
  record->end = gb_stopwatch.latest = gb_clock(CLOCK_MONOTONIC);
  record->operands = (struct gb_operands){.stream = slot->stream, .handle = slot->handle, .result = ERROR_UNKNOWN};
  gb_commit(thread, &record->header);
}

bool gb_end_escaped_call(struct gb_thread *thread, uint64_t here) {
  GB_KEEP_ERRNO;
  int level = thread->level;
  /* A jump out of our own code may have left a lock held, so that thread stays out of it. */
  if (level == GB_IN_PROGRAM || level == GB_IN_DRIVER || !gb_lineage.has_mapping || on_signal_stack(here)) return level == GB_IN_PROGRAM;
  gb_set_level(thread, GB_IN_DRIVER);
  /* A tick may have done it just now. */
  if (thread->entry.frame) {
    int role = gb.roles[thread->slot->site.callee.function % GB_FUNCTION_END];
    bool waited = level == GB_IN_TARGET && (role == GB_ROLE_WAIT || role == GB_ROLE_COPY) && thread->wait_start >= thread->slot->call_start;
    if (waited) record_wait(thread);
    thread->entry.frame = NULL;
    thread->runtime_call = NULL;
    thread->deferred_weight = 0;
    gb_store(&thread->slot->call_start, 0);
  }
  gb_set_level(thread, GB_IN_PROGRAM);
  return true;
}
