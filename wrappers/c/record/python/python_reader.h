/* What the Python parts of the library share: the interpreter that was found,
 * and reading its memory. */
#ifndef GB_PYTHON_READER_H
#define GB_PYTHON_READER_H

#include "library.h"

#pragma GCC visibility push(hidden)

struct gb_python {
  bool found; /* set last */
  uint64_t searched_loads;
  void *(*this_thread_state)(void);
  struct gb_python_process process;
};
extern struct gb_python gb_python;

/* At a call the interpreter is in order. A signal may find a frame half built,
 * and so any pointer wrong: then the reader is `careful`. */
struct gb_python_reader {
  struct gb_thread *thread;
  struct gb_python_space *space;
  bool careful;
};

#define GB_ALWAYS_INLINE static inline __attribute__((always_inline))

/* python_memory.c */
bool gb_python_probe(struct gb_python_space *space, uint64_t address, uint64_t size);

GB_ALWAYS_INLINE bool gb_python_can_read(struct gb_python_reader reader, uint64_t address, uint64_t size) {
  return address && (!reader.careful || gb_python_probe(reader.space, address, size));
}

/* Volatile, since other threads write some of it, and the order of reads matters.
 * It may have been freed, which a sanitizer would object to. */
#define GB_DEFINE_PEEK(bits)                                                                          \
  __attribute__((no_sanitize_address)) static inline uint##bits##_t gb_peek##bits(uint64_t address) { \
    return *(const volatile uint##bits##_t *)address;                                                 \
  }
GB_DEFINE_PEEK(8)
GB_DEFINE_PEEK(32)
GB_DEFINE_PEEK(64)

/* Returns 0 where there is nothing to read. */
GB_ALWAYS_INLINE uint64_t gb_python_pointer(struct gb_python_reader reader, uint64_t object, int32_t offset) {
  return object && gb_python_can_read(reader, object + offset, 8) ? gb_peek64(object + offset) : 0;
}

static inline uint64_t gb_python_mix(uint64_t hash, uint64_t value) {
  __uint128_t product = (__uint128_t)(hash ^ value) * GB_HASH_FACTOR;
  return product ^ product >> 64;
}

/* python_code.c; each returns false if the collector was not told */
bool gb_python_write(struct gb_thread *thread, struct gb_python_record fields, uint64_t data);
bool gb_python_learn_code(struct gb_python_reader reader, struct gb_python_code *known, uint64_t code, uint64_t identity);

/* python_find.c */
void gb_publish_python(struct gb_python_process *published);

#pragma GCC visibility pop

#endif
