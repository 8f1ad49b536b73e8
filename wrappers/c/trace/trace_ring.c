/* Writing a trace. Unlike a recording it waits for room, for as long as gpublame lives. */
#include "trace.h"

#include <sys/syscall.h>
#include <unistd.h>

/* How far a process may run ahead of the reader: 8 MB, beside each thread's own chunk. */
enum { BACKLOG_CHUNKS = 256 };

static bool is_stopped(void) { return gb_tracer.given_up || gb_load(&gb.shared->status.control) != GB_CONTROL_RECORD; }

/* Returns false if the wait is in vain. libc's nanosleep would act on a pending pthread_cancel. */
static bool pause_for_reader(void) {
  syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 1000000}, NULL);
  if (!gb_run_uses_cuda() && errno == ECONNREFUSED) {
    gb_tracer.given_up = true;
    gb_add(&gb.shared->status.lost_records, 1);
  }
  return !is_stopped();
}

static bool has_exited_threads(void) {
  for (int i = 0; i < GB_MAX_THREADS; i++) {
    uint32_t state = gb_load(&gb.shared->threads[i].state);
    if (state == GB_SLOT_EXITED || state == GB_SLOT_FREE) return true;
  }
  return false;
}

static bool prepare_thread(struct gb_thread *thread) {
  if (!gb_link_to_collector() || is_stopped()) return false;
  gb_list_thread(thread);
  while (!gb_open_ring(thread)) {
    if (!has_exited_threads() || !pause_for_reader()) {
      gb_add(&gb.shared->status.lost_records, 1);
      return false;
    }
    thread->slot_refused = false;
  }
  return thread->ready = true;
}

bool gb_begin_writing(void) {
  struct gb_thread *thread = &gb_self;
  if (thread->level != GB_IN_PROGRAM) return false;
  if (thread->ready && !gb_lineage.has_mapping) gb_notice_fork();
  gb_set_level(thread, GB_IN_DRIVER);
  if (thread->ready ? !is_stopped() : prepare_thread(thread)) return true;
  gb_end_writing();
  return false;
}

static uint32_t chunks_taken(void) {
  uint32_t count = 0;
  for (int word = 0; word < GB_CHUNKS / 64; word++) {
    uint64_t bits = gb_load(&gb.shared->chunk_taken[word]);
    if (bits) count += __builtin_popcountll(bits);
  }
  return count;
}

/* Called before a call's clock starts, so that its duration leaves the wait out. */
bool gb_await_reader(size_t size) {
  const struct gb_chunk *chunk = gb_self.chunk;
  if (chunk && chunk->used + size <= GB_CHUNK_DATA) return true;
  while (chunks_taken() >= BACKLOG_CHUNKS + gb_load(&gb.shared->status.thread_count))
    if (!pause_for_reader()) return false;
  return true;
}

void *gb_await_room(int kind, size_t size) {
  void *record;
  while (!(record = gb_reserve(&gb_self, kind, size)) && pause_for_reader()) {}
  return record;
}

void gb_commit_up_to(struct gb_header *record, const void *end) {
  record->size = ((const char *)end - (char *)record + 7) & ~7;
  gb_commit(&gb_self, record);
}
