/* The learning unwinder. A stack seen before is recognised by the words that its
 * walk read. A new one is walked with the rules that the collector has
 * published, and where they run out the raw stack is handed over. */
#include "library.h"

struct walk {
  struct gb_registers at;
  bool exact; /* at.pc is not a return address */
  bool sampled;
  uint64_t origin; /* what the places of checks count from */
  uint64_t low, high;
  uint32_t frames, checks;
  /* A frame pointer matters only once a rule uses it; most are plain data. */
  uint64_t fp_source;
  bool fp_checked;
  enum gb_stack_end end;
};

/* Known stacks form a tree, in the workspace's arena. Each word that a walk reads
 * decides where it reads next, so stacks share their checks up to the first word in
 * which they differ. A branch holds the rest of one stack's. */
struct __attribute__((packed, aligned(4))) branch {
  struct gb_check fork; /* the index in the arena of the check that failed, and the word found there */
  uint32_t number, checks;
  struct gb_check check[];
};

enum { LARGEST_ARENA = 8 << 20 };

static inline struct branch *branch_at(const struct gb_workspace *space, uint32_t index) { return (struct branch *)((uint32_t *)space->arena.bytes + index); }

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

static void add_check(struct walk *walk, struct gb_workspace *space, uint64_t address, uint64_t value) {
  space->checks[walk->checks++] = (struct gb_check){(address - walk->origin) / 8, value};
}

static bool read_checked(struct walk *walk, struct gb_workspace *space, uint64_t address, uint64_t *value) {
  if (!on_stack(walk, address)) return false;
  *value = stack_word(address);
  add_check(walk, space, address, *value);
  return true;
}

static uint64_t base_value(struct walk *walk, struct gb_workspace *space, enum gb_base base, uint64_t cfa) {
  if (base != GB_BASE_FP) return base == GB_BASE_SP ? walk->at.sp : cfa;
  if (!walk->fp_checked) add_check(walk, space, walk->fp_source, walk->at.fp);
  walk->fp_checked = true;
  return walk->at.fp;
}

static bool step(struct walk *walk, struct gb_workspace *space, const struct gb_rule *rule) {
  uint64_t pc, cfa = base_value(walk, space, rule->cfa_base, 0) + rule->cfa_offset;
  if ((rule->flags & GB_RULE_CFA_INDIRECT) && !read_checked(walk, space, cfa, &cfa)) return false;
  if (GB_HAS_LINK_REGISTER && rule->ra_base == GB_BASE_SAME) {
    if (!walk->exact || cfa < walk->at.sp) return false;
    pc = walk->at.lr;
  } else if (cfa <= walk->at.sp || !read_checked(walk, space, base_value(walk, space, rule->ra_base, cfa) + rule->ra_offset, &pc)) {
    return false;
  }
  if (rule->fp_base != GB_BASE_SAME) {
    uint64_t source = base_value(walk, space, rule->fp_base, cfa) + rule->fp_offset;
    /* An interrupted epilogue may have popped it already. */
    if (!walk->exact || source >= walk->at.sp) {
      if (!on_stack(walk, source)) return false;
      walk->at.fp = stack_word(source);
      walk->fp_source = source;
      walk->fp_checked = false;
      if (GB_HAS_LINK_REGISTER && (rule->flags & GB_RULE_SIGNAL) && !read_checked(walk, space, source + 8, &walk->at.lr)) return false;
    }
  }
  walk->at.pc = gb_code_address(pc);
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

static void walk_on(struct walk *walk, struct gb_thread *thread, uint32_t generation) {
  walk->low = thread->stack_low;
  walk->high = thread->stack_high;
  walk->end = walk_frames(walk, thread->workspace, gb_load(&gb.shared->status.rules_generation) == generation);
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

static void forget_stacks(struct gb_workspace *space, uint32_t generation) {
  if (space->known_count) memset(space->branches, 0, sizeof space->branches);
  space->known_count = 0;
  space->arena_used = 0;
  space->generation = generation;
}

/* The table is at most half full, so the search ends. */
static inline uint32_t *branch_slot(struct gb_workspace *space, struct gb_check fork) {
  for (uint32_t slot = gb_hash(fork.value ^ (uint64_t)fork.place << 32, GB_BRANCH_BITS);; slot = (slot + 1) % (1 << GB_BRANCH_BITS)) {
    if (!space->branches[slot]) return &space->branches[slot];
    const struct branch *branch = branch_at(space, space->branches[slot]);
    if (branch->fork.value == fork.value && branch->fork.place == fork.place) return &space->branches[slot];
  }
}

/* Adds a branch at the fork, with the checks that come after the shared ones. */
static __attribute__((noinline)) uint32_t learn_stack(struct gb_thread *thread, uint64_t frame, struct gb_check fork, uint32_t shared) {
  struct gb_workspace *space = thread->workspace;
  struct walk walk = {.at = {.pc = stack_word(frame + 8), .sp = gb_frame_top((uint64_t *)frame), .fp = stack_word(frame)}, .origin = frame, .fp_source = frame};
  add_check(&walk, space, frame + 8, walk.at.pc);
  if (GB_HAS_LINK_REGISTER) add_check(&walk, space, frame + 16, walk.at.sp);
  walk_on(&walk, thread, space->generation);
  if (is_raw(&walk)) {
    gb_publish_modules();
    gb_find_python();
  }
  if (is_raw(&walk) || walk.checks < shared) return write_stack(thread, &walk, GB_STACK_TRANSIENT, space->generation);
  size_t size = sizeof(struct branch) + (walk.checks - shared) * sizeof(struct gb_check);
  size_t needed = 4 * (1 + space->arena_used) + size;
  if (needed > LARGEST_ARENA || !gb_grow(&space->arena, needed) || GB_STACK_FIRST_KNOWN + space->known_count == GB_MAX_KNOWN_STACKS) {
    forget_stacks(space, space->generation);
    return write_stack(thread, &walk, GB_STACK_TRANSIENT, space->generation);
  }
  uint32_t number = write_stack(thread, &walk, GB_STACK_FIRST_KNOWN + space->known_count, space->generation);
  if (number == GB_STACK_NONE) return number;
  struct branch *branch = branch_at(space, 1 + space->arena_used);
  *branch = (struct branch){fork, number, walk.checks - shared};
  memcpy(branch->check, space->checks + shared, size - sizeof *branch);
  *branch_slot(space, fork) = 1 + space->arena_used;
  space->arena_used += size / 4;
  space->known_count++;
  return number;
}

/* A walk is a function of where it starts and the words that it reads, so if those
 * are the same, the stack is. */
GB_HOT uint32_t gb_call_stack(struct gb_thread *thread, const uint64_t *frame_record) {
  struct gb_workspace *space = thread->workspace;
  uint32_t generation = gb_load(&gb.shared->status.generation);
  if (space->generation != generation) forget_stacks(space, generation);
  uint64_t frame = (uint64_t)frame_record;
  /* The first check is of the return address, so a root stands for one frame address too. */
  struct gb_check fork = {0, frame + stack_word(frame + 8) * GB_HASH_FACTOR};
  for (uint32_t shared = 0;;) {
    uint32_t index = *branch_slot(space, fork);
    if (!index) return learn_stack(thread, frame, fork, shared);
    const struct branch *branch = branch_at(space, index);
    const struct gb_check *check = branch->check, *end = check + branch->checks;
    uint64_t found = 0;
    while (check < end && (found = stack_word(frame + 8ull * check->place)) == check->value) check++;
    if (check == end) return branch->number;
    fork = (struct gb_check){((const char *)check - (const char *)space->arena.bytes) / 4, found};
    shared += check - branch->check + 1;
  }
}

/* Safe in a signal handler. Such a stack seldom repeats, so it is not kept. */
uint32_t gb_interrupted_stack(struct gb_thread *thread, const struct gb_registers *registers) {
  uint32_t generation = gb_load(&gb.shared->status.generation);
  struct walk walk = {.at = *registers, .exact = true, .sampled = true};
  walk_on(&walk, thread, generation);
  return write_stack(thread, &walk, GB_STACK_TRANSIENT, generation);
}
