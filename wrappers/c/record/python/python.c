/* Walking a thread's own chain of Python frames. Only this thread changes the
 * chain, so it needs no GIL. A stack that was seen before costs no record. */
#include "python_reader.h"

static const struct gb_python_layout *const layout = &gb_python.process.layout;

/* Before 3.12 nothing tells a code object from a later one whose parts all have
 * the same addresses. Short-lived code is what gets such twins, so contents are
 * compared at each of the first uses, and then now and again. */
enum { YOUNG_USES = 4096, RECHECK_PERIOD = 256 };

GB_ALWAYS_INLINE struct gb_python_code *code_at(struct gb_python_reader reader, uint64_t code) {
  if (!gb_python_can_read(reader, code, layout->code_size)) return NULL;
  if (reader.careful && gb_peek64(code + layout->object_type) != gb_python.process.code_type) return NULL;
  struct gb_python_code *codes = reader.space->codes, *known = &codes[gb_hash(code, GB_PYTHON_CODE_BITS)];
  while (known->address != code && known->address) known = &codes[(known - codes + 1) % GB_PYTHON_MAX_CODES];

  uint64_t identity = (uint64_t)gb_peek32(code + layout->code_first_line) << 32;
  bool trusted = known->address;
  if (layout->code_version) {
    identity |= gb_peek32(code + layout->code_version);
  } else {
    identity += gb_peek64(code + layout->code_name) + 3 * gb_peek64(code + layout->code_file) +
                9 * gb_peek64(code + layout->code_lines);
    trusted = trusted && ++known->uses > YOUNG_USES && known->uses % RECHECK_PERIOD && !known->is_ambiguous;
  }
  return (trusted && known->identity == identity) || gb_python_learn_code(reader, known, code, identity) ? known : NULL;
}

GB_ALWAYS_INLINE int32_t instruction_offset(struct gb_python_reader reader, uint64_t frame, uint64_t code) {
  if (layout->minor <= 10) return gb_peek32(frame + layout->frame_position) << (layout->minor == 10);
  uint64_t start = code + layout->code_size;
  uint32_t copy = layout->frame_copy ? gb_peek32(frame + layout->frame_copy) : 0;
  if (copy) start = gb_python_pointer(reader, gb_peek64(code + layout->code_copies), GB_PYTHON_COPIES_DATA + 8 * copy);
  return gb_peek64(frame + layout->frame_position) - start;
}

static uint32_t stack_number(struct gb_python_reader reader, uint64_t hash, uint32_t links, bool cut) {
  struct gb_python_space *space = reader.space;
  if (space->stack_count == GB_PYTHON_MAX_STACKS) {
    memset(space->stacks, 0, sizeof space->stacks);
    space->stack_count = 0;
  }
  /* The slot stands for the bits of the hash that are not kept. */
  uint32_t slot = hash >> (64 - GB_PYTHON_STACK_BITS);
  for (; space->stacks[slot]; slot = (slot + 1) % (1 << GB_PYTHON_STACK_BITS))
    if (space->stacks[slot] >> 16 == hash << 16 >> 16) return (uint16_t)space->stacks[slot];
  struct gb_python_record fields = {.part = GB_PYTHON_STACK, .number = space->stack_count + 1, .length = links * sizeof *space->links, .value = cut};
  if (!gb_python_write(reader.thread, fields, (uint64_t)space->links)) return 0;
  space->stacks[slot] = hash << 16 | fields.number;
  return ++space->stack_count;
}

GB_ALWAYS_INLINE uint32_t walk(struct gb_python_reader reader, uint64_t frame, uint64_t base) {
  struct gb_python_space *space = reader.space;
  if (space->code_count > GB_PYTHON_MAX_CODES / 2) {
    memset(space->codes, 0, sizeof space->codes);
    space->code_count = 0;
  }
  uint64_t hash = GB_HASH_FACTOR, landmark = 0;
  uint32_t links = 0, frames = 0;
  for (; frame && frame != base && links < GB_PYTHON_MAX_LINKS; frame = gb_peek64(frame + layout->frame_previous)) {
    if (!gb_python_can_read(reader, frame, layout->frame_extent)) return 0;
    if (reader.careful) {
      /* Stale frames can form a circle. */
      if (frame == landmark) return 0;
      if ((links & (links - 1)) == 0) landmark = frame;
    }
    uint8_t entry = layout->frame_entry ? gb_peek8(frame + layout->frame_entry) : 1;
    struct gb_python_link link = {.code = GB_PYTHON_NO_CODE, .entry = true};
    uint64_t content = 1;
    if (entry < GB_PYTHON_ENTRY_OWNER) {
      if (frames++ == GB_PYTHON_MAX_FRAMES) break;
      uint64_t code = gb_peek64(frame + layout->frame_code) & ~(uint64_t)GB_PYTHON_POINTER_TAGS;
      const struct gb_python_code *known = code_at(reader, code);
      if (!known) return 0;
      link = (struct gb_python_link){known - space->codes, layout->minor <= 11 && entry, instruction_offset(reader, frame, code)};
      content = known->content + 2 * (uint64_t)link.offset + link.entry;
    }
    space->links[links++] = link;
    hash = gb_python_mix(hash, content);
  }
  bool cut = frame && frame != base;
  return frames ? stack_number(reader, hash ^ cut, links, cut) : 0;
}

/* From 3.15 the interpreter keeps it in thread-local data, and the loader may
 * allocate when asked for that. */
static uint64_t search_for_state(struct gb_python_reader reader, uint64_t interpreter, uint64_t last) {
  uint64_t self = pthread_self();
  if (gb_python_pointer(reader, last, layout->state_thread) == self &&
      gb_python_pointer(reader, last, layout->state_frame) != gb_python_pointer(reader, last, layout->state_base_frame))
    return last;
  /* Other threads change the lists meanwhile, so the search needs a bound. */
  int steps = 2 * GB_MAX_THREADS;
  for (; interpreter && steps-- > 0; interpreter = gb_python_pointer(reader, interpreter, layout->interpreter_next))
    for (uint64_t state = gb_python_pointer(reader, interpreter, layout->interpreter_states); state && steps-- > 0;
         state = gb_python_pointer(reader, state, layout->state_next))
      if (gb_python_pointer(reader, state, layout->state_thread) == self) return state;
  return 0;
}

/* The thread that finalises the interpreter frees the states of daemon threads,
 * which may still be running. It leaves their frames alone. */
static bool is_abandoned(uint64_t state) {
  __atomic_thread_fence(__ATOMIC_ACQUIRE);
  uint64_t finalizer = gb_peek64(gb_python.process.runtime + layout->runtime_finalizing);
  return finalizer && finalizer != state;
}

GB_ALWAYS_INLINE uint32_t gil_token(struct gb_python_reader reader, struct gb_python_process *published, uint64_t state, uint64_t interpreter) {
  uint64_t gil = layout->runtime_gil ? gb_python.process.runtime + layout->runtime_gil : gb_python_pointer(reader, interpreter, layout->interpreter_gil);
  if (!published->first_gil) published->first_gil = gil;
  bool holds = gb_python_can_read(reader, gil, layout->gil_size) && gb_peek64(gil + layout->gil_holder) == state &&
               (int32_t)gb_peek32(gil + layout->gil_holder + GB_PYTHON_GIL_LOCKED) > 0;
  return holds ? GB_PYTHON_HOLDS_GIL : 0;
}

GB_ALWAYS_INLINE uint32_t read_thread(struct gb_python_reader reader, struct gb_python_process *published) {
  struct gb_python_thread *self = (struct gb_python_thread *)reader.thread->slot->python;
  uint64_t interpreters = gb_python_pointer(reader, gb_python.process.runtime, layout->runtime_interpreters);
  if (!interpreters) return 0;
  uint64_t state = reader.careful && layout->state_next ? search_for_state(reader, interpreters, self->state) : (uint64_t)gb_python.this_thread_state();
  *self = (struct gb_python_thread){state, pthread_self()};
  if (!state || is_abandoned(state)) return 0;
  uint64_t frame = gb_python_pointer(reader, state, layout->state_frame), interpreter = gb_python_pointer(reader, state, layout->state_interpreter);
  uint64_t base = layout->state_base_frame ? gb_python_pointer(reader, state, layout->state_base_frame) : 0;
  /* Asked again, so that nothing read from a freed state is followed. */
  if (is_abandoned(state)) return 0;
  uint32_t gil = gil_token(reader, published, state, interpreter);
  /* A loop that is starting links its cframe before it fills it in. The one before is whole. */
  for (int tries = 1 + (reader.careful && layout->cframe_previous);; frame = gb_python_pointer(reader, frame, layout->cframe_previous)) {
    uint32_t number = walk(reader, layout->cframe_previous ? gb_python_pointer(reader, frame, layout->cframe_frame) : frame, base);
    if (number || !--tries) return gil | number;
  }
}

/* A program that loads the interpreter itself may unload it. */
static bool is_still_loaded(struct gb_python_reader reader) {
  memset(reader.space->probed_pages, 0, sizeof reader.space->probed_pages);
  bool loaded = gb_python_pointer(reader, gb_python.process.code_type, layout->object_type + GB_PYTHON_TYPE_SIZE) == (uint64_t)layout->code_size;
  if (!loaded) gb_store(&gb_python.found, false);
  return loaded;
}

GB_HOT uint32_t gb_python_stack(struct gb_thread *thread, bool interrupted) {
  if (!gb_load(&gb_python.found)) return 0;
  struct gb_python_process *published = (struct gb_python_process *)gb.shared->python;
  if (published->code_type != gb_python.process.code_type) gb_publish_python(published);
  if (!gb_python.process.supported) return 0;

  struct gb_region *region = &thread->workspace->python;
  if (!region->size && !gb_grow(region, sizeof(struct gb_python_space))) return 0;
  struct gb_python_space *space = region->bytes;
  struct gb_python_reader careful = {thread, space, true}, quick = {thread, space, false};
  uint32_t generation = gb_load(&gb.shared->status.generation);
  if ((interrupted || space->generation != generation) && !is_still_loaded(careful)) return 0;
  space->generation = generation;
  return interrupted ? read_thread(careful, published) : read_thread(quick, published);
}
