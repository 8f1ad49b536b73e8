/* Handing raw stack memory to the collector. Both sides keep a mirror of what was
 * sent, indexed by the low bits of the address, and only what has changed since is
 * sent again. So a loop that outruns the collector costs little while it waits
 * for its rules. Safe in a signal handler. */
#include "library.h"

enum { BLOCK = 256, BLOCK_WORDS = BLOCK / 8, MOST_PER_RECORD = 16 * BLOCK };

/* Our copy counts its pages from the top of the stack, so that it need only be as deep as that. */
static uint64_t pages_below_top(const struct gb_thread *thread, uint64_t address) { return thread->stack_high / MOST_PER_RECORD - address / MOST_PER_RECORD; }

static uint64_t *mirror_of(struct gb_thread *thread, uint64_t address) {
  uint64_t offset = pages_below_top(thread, address) * MOST_PER_RECORD % GB_MIRROR_SIZE + address % MOST_PER_RECORD;
  return (uint64_t *)thread->workspace->mirror.bytes + offset / 8;
}

/* These two avoid memcmp and memcpy, which a sanitizer in the program checks. */
__attribute__((no_sanitize_address)) static bool has_changed(struct gb_thread *thread, uint64_t address) {
  const uint64_t *live = (const uint64_t *)address, *sent = mirror_of(thread, address);
  uint64_t difference = 0;
  for (int i = 0; i < BLOCK_WORDS; i++) difference |= live[i] ^ sent[i];
  return difference;
}

__attribute__((no_sanitize_address)) static void copy_twice(uint64_t *one, uint64_t *other, uint64_t address, size_t size) {
  for (size_t i = 0; i < size / 8; i++) one[i] = other[i] = ((const volatile uint64_t *)address)[i];
}

static bool send(struct gb_thread *thread, uint64_t address, size_t size) {
  int64_t *unread = &gb.shared->status.raw_bytes;
  struct gb_raw_record *record = gb_load(unread) < GB_RAW_BUDGET / GB_CHUNKS * gb.chunk_count ? gb_reserve(thread, GB_RECORD_RAW, sizeof *record + size) : NULL;
  if (!record) return false;
  record->offset = address % GB_MIRROR_SIZE;
  copy_twice((uint64_t *)(record + 1), mirror_of(thread, address), address, size);
  gb_add(unread, size);
  gb_commit(thread, &record->header);
  return true;
}

/* A block never crosses a page, so all of one is readable if any of it is. */
bool gb_share_stack(struct gb_thread *thread, uint64_t from, uint64_t to) {
  uint64_t depth = (pages_below_top(thread, from) + 1) * MOST_PER_RECORD;
  if (!gb_grow(&thread->workspace->mirror, depth < GB_MIRROR_SIZE ? depth : GB_MIRROR_SIZE)) return false;
  for (uint64_t at = from - from % BLOCK; at < to; at += BLOCK) {
    if (!has_changed(thread, at)) continue;
    uint64_t start = at;
    while (at + BLOCK < to && (at + BLOCK) % MOST_PER_RECORD && has_changed(thread, at + BLOCK)) at += BLOCK;
    if (!send(thread, start, at + BLOCK - start)) return false;
  }
  return true;
}
