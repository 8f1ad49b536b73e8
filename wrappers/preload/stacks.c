/* The learning unwinder. A stack seen before is recognised by the words that its
 * walk read. A new one is walked with the rules that the collector has
 * published, and where they run out the raw stack is handed over. */
#include "library.h"

struct walk {
  struct gb_registers at;
  bool exact; /* at.pc is not a return address */
  bool sampled;
  uint64_t low, high;
  uint32_t frames, checks;
  /* A frame pointer matters only once a rule uses it; most are plain data. */
  uint64_t fp_source;
  bool fp_checked, uses_first_fp;
  enum gb_stack_end end;
};

/* Lives in the workspace's arena. Each check packs the word's place, counted in
 * words above sp, with its value, which being an address fits 48 bits. */
struct known_stack {
  struct gb_registers caller; /* fp is 0 if the walk did not use it */
  uint32_t number, checks;
  uint64_t check[];
};

enum { VALUE_BITS = 48, MAX_PLACE = 0xffff };
static const uint64_t value_mask = (1ull << VALUE_BITS) - 1;

static const struct gb_rule *find_rule(uint64_t address) {
  for (uint32_t slot = gb_hash(address, GB_RULE_SLOT_BITS), probes = 0; probes < 64; slot++, probes++) {
    /* Acquire pairs with the collector's store, which follows that of the rule. */
    uint64_t entry = gb_load(&gb.shared->rule_slots[slot % GB_RULE_SLOTS]);
    if (!entry) break;
    if (entry >> 16 == address) return &gb.shared->rules[(uint16_t)entry % GB_MAX_RULES];
  }
  return NULL;
}

__attribute__((no_sanitize_address)) static uint64_t stack_word(uint64_t address) {
  return *(const volatile uint64_t *)address;
}

static bool on_stack(const struct walk *walk, uint64_t address) {
  return address >= walk->low && address <= walk->high - 8 && address % 8 == 0;
}

static bool read_checked(struct walk *walk, struct gb_workspace *space, uint64_t address, uint64_t *value) {
  if (!on_stack(walk, address)) return false;
  *value = stack_word(address);
  space->checks[walk->checks++] = (struct gb_check){address, *value};
  return true;
}

static uint64_t base_value(struct walk *walk, struct gb_workspace *space, enum gb_base base, uint64_t cfa) {
  if (base != GB_BASE_FP) return base == GB_BASE_SP ? walk->at.sp : cfa;
  if (!walk->fp_source) {
    walk->uses_first_fp = true;
  } else if (!walk->fp_checked) {
    space->checks[walk->checks++] = (struct gb_check){walk->fp_source, walk->at.fp};
    walk->fp_checked = true;
  }
  return walk->at.fp;
}

static bool step(struct walk *walk, struct gb_workspace *space, const struct gb_rule *rule) {
  uint64_t pc, cfa = base_value(walk, space, rule->cfa_base, 0) + rule->cfa_offset;
  if ((rule->flags & GB_RULE_CFA_INDIRECT) && !read_checked(walk, space, cfa, &cfa)) return false;
  if (cfa <= walk->at.sp) return false;
  if (!read_checked(walk, space, base_value(walk, space, rule->ra_base, cfa) + rule->ra_offset, &pc)) return false;
  if (rule->fp_base != GB_BASE_SAME) {
    uint64_t source = base_value(walk, space, rule->fp_base, cfa) + rule->fp_offset;
    /* An interrupted epilogue may have popped it already. */
    if (!walk->exact || source >= walk->at.sp) {
      if (!on_stack(walk, source)) return false;
      walk->at.fp = stack_word(source);
      walk->fp_source = source;
      walk->fp_checked = false;
    }
  }
  walk->at.pc = pc;
  walk->at.sp = cfa;
  walk->exact = rule->flags & GB_RULE_SIGNAL;
  return true;
}

static enum gb_stack_end walk_frames(struct walk *walk, struct gb_workspace *space, bool have_rules) {
  /* On a coroutine's stack nothing is known to be readable. */
  bool readable = walk->at.sp >= walk->low && walk->at.sp < walk->high;
  walk->low = walk->at.sp;
  while (walk->frames < GB_MAX_FRAMES) {
    if (!walk->at.pc) return GB_STACK_COMPLETE;
    uint64_t address = walk->at.pc - !walk->exact;
    const struct gb_rule *rule = have_rules ? find_rule(address) : NULL;
    if (!rule && readable) return walk->exact ? GB_STACK_RAW_EXACT : GB_STACK_RAW;
    space->frames[walk->frames++] = address;
    if (!readable || rule->cfa_base == GB_BASE_UNUSABLE) break;
    if (rule->cfa_base == GB_BASE_OUTERMOST) return GB_STACK_COMPLETE;
    if (!step(walk, space, rule)) break;
  }
  return GB_STACK_TRUNCATED;
}

static struct walk walk_from(struct gb_thread *thread, const struct gb_registers *registers, bool sampled, uint32_t generation) {
  struct walk walk = {.at = *registers, .exact = sampled, .sampled = sampled, .low = thread->stack_low, .high = thread->stack_high};
  walk.end = walk_frames(&walk, thread->workspace, gb_load(&gb.shared->status.rules_generation) == generation);
  return walk;
}

static bool is_raw(const struct walk *walk) { return walk->end >= GB_STACK_RAW; }

static uint32_t write_stack(struct gb_thread *thread, struct walk *walk, uint32_t number, uint32_t generation) {
  uint64_t raw_size = is_raw(walk) && walk->high > walk->at.sp ? walk->high - walk->at.sp : 0;
  if (raw_size > GB_MAX_RAW_STACK) raw_size = GB_MAX_RAW_STACK;
  if (raw_size && !gb_share_stack(thread, walk->at.sp, walk->at.sp + raw_size)) {
    gb_add(&gb.shared->status.lost_stacks, 1);
    thread->workspace->frames[walk->frames++] = walk->at.pc - !walk->exact;
    walk->end = GB_STACK_TRUNCATED;
  }
  size_t size = walk->frames * sizeof(uint64_t);
  struct gb_stack_record *record = gb_reserve(thread, GB_RECORD_STACK, sizeof *record + size);
  if (!record) return GB_STACK_NONE;
  *record = (struct gb_stack_record){record->header, number, generation, walk->frames, walk->end, walk->sampled, walk->at, raw_size};
  memcpy(record + 1, thread->workspace->frames, size);
  gb_commit(thread, &record->header);
  return number;
}

static struct known_stack *known_at(struct gb_workspace *space, uint32_t index) {
  return (struct known_stack *)&space->arena[index];
}

/* A walk is a function of its registers and the words that it reads, so if those
 * are the same, the stack is. */
static bool is_current(const struct known_stack *known, const struct gb_registers *caller) {
  if (known->caller.pc != caller->pc || known->caller.sp != caller->sp) return false;
  if (known->caller.fp && known->caller.fp != caller->fp) return false;
  for (uint32_t i = 0; i < known->checks; i++)
    if (stack_word(caller->sp + 8 * (known->check[i] >> VALUE_BITS)) != (known->check[i] & value_mask)) return false;
  return true;
}

static void forget_stacks(struct gb_workspace *space, uint32_t generation) {
  if (space->known_count) {
    memset(space->quick, 0, sizeof space->quick);
    memset(space->by_content, 0, sizeof space->by_content);
  }
  space->known_count = 0;
  space->arena_used = 1;
  space->generation = generation;
}

/* Writes the walk at the free end of the arena. Returns NULL if it does not pack. */
static struct known_stack *draft(struct gb_workspace *space, const struct walk *walk, const struct gb_registers *caller, uint64_t *hash) {
  struct known_stack *known = known_at(space, space->arena_used);
  known->caller = (struct gb_registers){caller->pc, caller->sp, walk->uses_first_fp ? caller->fp : 0};
  known->number = GB_STACK_FIRST_KNOWN + space->known_count;
  known->checks = walk->checks;
  *hash = caller->pc ^ caller->sp << 20;
  for (uint32_t i = 0; i < walk->checks; i++) {
    uint64_t place = (space->checks[i].address - caller->sp) / 8, value = space->checks[i].value;
    if (place > MAX_PLACE || value > value_mask) return NULL;
    known->check[i] = place << VALUE_BITS | value;
    *hash = (*hash << 7 | *hash >> 57) + known->check[i];
  }
  return known;
}

static __attribute__((noinline)) uint32_t learn_stack(struct gb_thread *thread, const struct gb_registers *caller, uint32_t *ways) {
  struct gb_workspace *space = thread->workspace;
  struct walk walk = walk_from(thread, caller, false, space->generation);
  if (is_raw(&walk)) {
    gb_publish_modules();
    gb_find_python();
    return write_stack(thread, &walk, GB_STACK_TRANSIENT, space->generation);
  }
  size_t words = sizeof(struct known_stack) / 8 + walk.checks;
  if (!space->arena_used || space->arena_used + words > sizeof space->arena / 8 ||
      GB_STACK_FIRST_KNOWN + space->known_count == GB_MAX_KNOWN_STACKS)
    forget_stacks(space, space->generation);
  uint64_t hash;
  struct known_stack *known = draft(space, &walk, caller, &hash);
  if (!known) return write_stack(thread, &walk, GB_STACK_TRANSIENT, space->generation);

  /* The table is at most half full, so the search ends. */
  uint32_t slot = gb_hash(hash, GB_CONTENT_BITS);
  while (space->by_content[slot] && !is_current(known_at(space, space->by_content[slot]), caller))
    slot = (slot + 1) % (1 << GB_CONTENT_BITS);
  if (!space->by_content[slot]) {
    if (write_stack(thread, &walk, known->number, space->generation) == GB_STACK_NONE) return GB_STACK_NONE;
    space->by_content[slot] = space->arena_used;
    space->arena_used += words;
    space->known_count++;
  }
  memmove(ways + 1, ways, (GB_QUICK_WAYS - 1) * sizeof *ways);
  ways[0] = space->by_content[slot];
  return known_at(space, ways[0])->number;
}

uint32_t gb_call_stack(struct gb_thread *thread, const struct gb_registers *caller) {
  struct gb_workspace *space = thread->workspace;
  uint32_t generation = gb_load(&gb.shared->status.generation);
  if (space->generation != generation) forget_stacks(space, generation);
  uint32_t *ways = space->quick[gb_hash(caller->pc ^ caller->sp << 20, GB_QUICK_BITS)];
  for (int way = 0; way < GB_QUICK_WAYS && ways[way]; way++) {
    const struct known_stack *known = known_at(space, ways[way]);
    if (is_current(known, caller)) return known->number;
  }
  return learn_stack(thread, caller, ways);
}

/* Safe in a signal handler. Such a stack seldom repeats, so it is not kept. */
uint32_t gb_interrupted_stack(struct gb_thread *thread, const struct gb_registers *registers) {
  uint32_t generation = gb_load(&gb.shared->status.generation);
  struct walk walk = walk_from(thread, registers, true, generation);
  return write_stack(thread, &walk, GB_STACK_TRANSIENT, generation);
}
