/* Writing records. Each ring has one writer, takes no lock and never waits. */
#include "library.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The lowest free chunk, so that the pages in use stay few. Returns its link. */
static uint32_t take_chunk(void) {
  for (unsigned word = 0; word < GB_CHUNKS / 64; word++) {
    uint64_t *taken = &gb.shared->chunk_taken[word];
    /* Acquire pairs with the collector's clearing of the bit, which comes after
     * it has read the chunk and emptied it. */
    for (uint64_t bits; ~(bits = gb_load(taken));) {
      int bit = __builtin_ctzll(~bits);
      if (gb_swap_if(taken, bits, bits | 1ull << bit)) return word * 64 + bit + 1;
    }
  }
  return 0;
}

bool gb_open_ring(struct gb_thread *thread) {
  if (thread->slot) return true;
  if (thread->slot_refused) return false;
  struct gb_status *status = &gb.shared->status;
  for (uint32_t index = 0; index < GB_MAX_THREADS; index++) {
    struct gb_thread_slot *slot = &gb.shared->threads[index];
    if (gb_load(&slot->state) != GB_SLOT_FREE || !gb_swap_if(&slot->state, GB_SLOT_FREE, GB_SLOT_TAKEN)) continue;
    /* Field by field: clearing it all would show the slot as free for a moment. */
    slot->call_start = slot->first_chunk = slot->uses_cuda = 0;
    memset(slot->python, 0, sizeof slot->python);
    slot->tid = syscall(SYS_gettid);
    slot->stack_high = thread->stack_high;
    prctl(PR_GET_NAME, slot->name);
    for (uint32_t count; (count = gb_load(&status->thread_count)) <= index;) gb_swap_if(&status->thread_count, count, index + 1);
    gb_store(&slot->state, GB_SLOT_LIVE);
    thread->slot = slot;
    return true;
  }
  thread->slot_refused = true;
  gb_add(&status->lost_threads, 1);
  return false;
}

static bool grow(struct gb_thread *thread) {
  uint32_t link = take_chunk();
  if (!link) return false;
  /* The pool is used from the start, so a backlog passes these marks as it grows. */
  if (link % 128 == 0) gb_pause_if_abandoned();
  /* Release pairs with the collector's load of the link: once it sees one, the
   * count of bytes used in the chunk before is final. */
  gb_store(thread->chunk ? &thread->chunk->next : &thread->slot->first_chunk, link);
  thread->chunk = &gb.shared->chunks[link - 1];
  return true;
}

/* Returns room for a record with its header filled in, or counts it as lost. */
GB_HOT void *gb_reserve(struct gb_thread *thread, enum gb_record_kind kind, size_t size) {
  size = (size + 7) & ~(size_t)7;
  if ((!thread->chunk || thread->chunk->used + size > GB_CHUNK_DATA) && !grow(thread)) {
    /* What only describes an event is tried again with the next one. */
    if (kind == GB_RECORD_CALL || kind == GB_RECORD_SAMPLE || kind == GB_RECORD_MARK || kind == GB_RECORD_NOTE || kind == GB_RECORD_WORK)
      gb_add(&gb.shared->status.lost_records, 1);
    return NULL;
  }
  struct gb_header *header = (struct gb_header *)(thread->chunk->data + thread->chunk->used);
  *header = (struct gb_header){kind, size};
  return header;
}

GB_HOT void gb_commit(struct gb_thread *thread, const struct gb_header *record) {
  /* Release pairs with the collector's load of `used`; without it the collector
   * could read a record that is half written. */
  gb_store(&thread->chunk->used, thread->chunk->used + record->size);
  /* The collector's processor read these lines last. Fetching them on demand would
   * hold up the driver's next fence for longer than all the rest of a wrapper takes. */
  for (int ahead = 128; ahead <= 192; ahead += 64) gb_prefetch_to_write((const char *)record + ahead);
}
