/* Choosing the launches whose stacks a light run takes. A program that repeats makes the same launches after the
 * same sync or copy, whose stack is always taken. So that stack, the number of launches since, and the
 * last two kernels are a launch's context.
 * Only the first launch in each context has its stack taken, and the collector gives that to the others. */
#include "library.h"

enum {
  CONTEXT_BITS = 15,
  /* After so many launches with no sync or copy, only the latest 32 count, with their grids. */
  LONGEST_CONTEXT = 4096,
  /* Even if all contexts are new, a thread takes a stack only this often, and so many in a row. */
  PERIOD_NS = 150000, BURST = 8192,
};

/* Shared without a lock: a lost entry only costs a stack. */
static uint32_t known[1 << CONTEXT_BITS];

void gb_begin_launch_context(struct gb_thread *thread, struct gb_site site) {
  thread->launches.anchor = (((uint64_t)site.stack << 32 | site.python) + thread->tid) * GB_HASH_FACTOR + thread->tid;
  thread->launches.kernel = thread->launches.latest = thread->launches.count = 0;
}

GB_HOT uint32_t gb_next_launch_context(struct gb_thread *thread, uint64_t kernel, uint64_t shape) {
  __auto_type launches = &thread->launches;
  launches->latest = launches->latest << 2 ^ shape * GB_HASH_FACTOR;
  if (launches->count == LONGEST_CONTEXT) return gb_hash(launches->latest ^ launches->anchor, 32) | 1;
  launches->count++;
  uint64_t context = gb_mix(gb_mix(launches->count, launches->kernel), kernel);
  launches->kernel = kernel;
  return gb_hash(context ^ launches->anchor, 32) | 1;
}

GB_HOT bool gb_needs_launch_stack(struct gb_thread *thread, uint32_t context, int64_t now) {
  uint32_t *entry = &known[context >> (32 - CONTEXT_BITS)];
  int64_t from = thread->launches.spent_until, rested = now - (int64_t)BURST * PERIOD_NS;
  if (__atomic_load_n(entry, __ATOMIC_RELAXED) == context || from > now) return false;
  thread->launches.spent_until = (from > rested ? from : rested) + PERIOD_NS;
  __atomic_store_n(entry, context, __ATOMIC_RELAXED);
  return true;
}
