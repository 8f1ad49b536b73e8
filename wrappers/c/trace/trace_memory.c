/* Following the program's pointers, any of which may be bad. */
#include "trace.h"

#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096 };

/* Between this frame and the thread's first, memory is known to be there. */
bool gb_is_on_stack(const void *address, size_t size) {
  const struct gb_thread *thread = &gb_self;
  uint64_t here = (uint64_t)__builtin_frame_address(0), first = (uint64_t)address;
  return here >= thread->stack_low && first >= here && first < thread->stack_high && size <= thread->stack_high - first;
}

/* The kernel reads the new mask before it rejects the operation, so the error tells
 * whether it could. No sandbox forbids this call, and no handler is needed. */
static bool is_readable_page(uint64_t address) {
  return syscall(SYS_rt_sigprocmask, -1, address & -PAGE, NULL, 8) != 0 && errno == EINVAL && address >= PAGE;
}

bool gb_is_readable(const void *address, size_t size) {
  uint64_t first = (uint64_t)address, end = first + size;
  if (gb_is_on_stack(address, size)) return true;
  if (!first || end < first) return false;
  for (uint64_t page = first & -PAGE; size && page < end; page += PAGE)
    if (!is_readable_page(page)) return false;
  return true;
}

/* In bytes, without the terminator, and up to `most` or the end of what can be read. */
size_t gb_text_size(const void *text, size_t unit, size_t most) {
  const char *first = text, *readable = first;
  for (size_t size = 0; size < most; size += unit) {
    const char *at = first + size;
    if (at + unit > readable) {
      if (!gb_is_readable(at, unit)) return size;
      readable = (const char *)(((uint64_t)at + unit - 1) | (PAGE - 1)) + 1;
    }
    if (unit == 1 ? !*(const volatile char *)at : !gb_field32(at, 0)) return size;
  }
  return most;
}

/* A CUmemorytype, or GB_NOT_CUDAS. */
unsigned gb_memory_type(const void *address) {
  int attribute = 2;
  unsigned type = GB_NOT_CUDAS;
  void *answer = &type;
  int (*ask)(unsigned, int *, void **, const void *) = gb_tracer.driver_answered ? gb_symbol_target(GB_F_cuPointerGetAttributes) : NULL;
  return ask && ask(1, &attribute, &answer, address) == 0 ? type : GB_NOT_CUDAS;
}

/* Not memcpy, which a sanitizer replaces with one that ends the program at a read out of bounds. */
static uint8_t *put_piece(uint8_t *to, uint16_t flags, const void *from, size_t size) {
  uint16_t head = flags | size;
  memcpy(to, &head, sizeof head);
  to += sizeof head;
  const volatile uint8_t *bytes = from;
  typedef uint32_t __attribute__((aligned(1), may_alias)) word;
  for (; size >= sizeof(word); size -= sizeof(word), bytes += sizeof(word), to += sizeof(word)) *(word *)to = *(const volatile word *)bytes;
  while (size--) *to++ = *bytes++;
  return to;
}

static uint8_t *put_unread(uint8_t *to) { return put_piece(to, GB_PIECE_UNREAD, NULL, 0); }

static uint8_t *put_text(uint8_t *to, const void *text, bool wide) {
  size_t unit = wide ? 4 : 1, size = gb_text_size(text, unit, GB_MAX_TEXT + unit);
  if (!size && !gb_is_readable(text, unit)) return put_unread(to);
  bool cut = size > GB_MAX_TEXT;
  return put_piece(to, (wide ? GB_PIECE_WIDE : 0) | (cut ? GB_PIECE_CUT : 0), text, cut ? GB_MAX_TEXT : size);
}

/* A library works on CUDA's memory after it has returned, and reading managed memory would move it. */
static bool may_read(const struct gb_traced *call, const void *address, size_t size) {
  if (gb_is_on_stack(address, size)) return true;
  return address && (call->function < GB_RUNTIME_END || gb_memory_type(address) == GB_NOT_CUDAS) && gb_is_readable(address, size);
}

/* Texts are their pointers, as values, and then a piece for each. */
static uint8_t *put_values(uint8_t *to, const struct gb_traced *call, const struct gb_follow *follow, const void *first) {
  uint64_t count = follow->count < 0 ? 1 : gb_field32(call->arguments, follow->count), taken = count < GB_MAX_ELEMENTS ? count : GB_MAX_ELEMENTS;
  if (!may_read(call, first, taken * follow->size)) return put_unread(to);
  uint8_t *end = put_piece(to, taken < count ? GB_PIECE_CUT : 0, first, taken * follow->size);
  for (uint64_t i = 0; follow->kind == GB_FOLLOW_TEXTS && i < taken; i++) end = put_text(end, (void *)gb_field64(to, 2 + 8 * i), false);
  return end;
}

/* Writes the pieces of the inputs or, given a result, of the outputs. Returns their end. */
uint8_t *gb_follow(const struct gb_traced *call, const void *result, uint8_t *to) {
  const struct gb_plan *plan = &gb_plans[call->function];
  for (const struct gb_follow *follow = gb_follows + plan->first_follow, *end = follow + plan->follow_count; follow < end; follow++) {
    if (follow->output != (result != NULL)) continue;
    const void *pointer = (void *)(follow->pointer < 0 ? gb_field64(result, 0) : gb_field64(call->arguments, follow->pointer));
    bool wide = follow->kind == GB_FOLLOW_WIDE_TEXT;
    if (follow->kind == GB_FOLLOW_MESSAGE) pointer = gb_nvtx_message(pointer, &wide);
    bool is_list = follow->kind == GB_FOLLOW_VALUES || follow->kind == GB_FOLLOW_TEXTS;
    to = is_list ? put_values(to, call, follow, pointer) : put_text(to, pointer, wide);
  }
  return to;
}
