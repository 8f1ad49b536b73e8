/* What the generated wrappers and the hand-written library ask of each other. */
#ifndef GB_WRAPPER_H
#define GB_WRAPPER_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "functions.h"
#include "shared.h"

#include "machine.h"

#pragma GCC visibility push(hidden)

#define GB_EXPORT __attribute__((visibility("default")))

/* The ABI's "not found", for a function that no loaded library has. */
enum { GB_ERROR_NOT_FOUND = 500, GB_ERROR_NOT_READY = 600 };
enum { GB_LEGACY_STREAM = 1, GB_PER_THREAD_STREAM = 2 };

struct gb_function {
  const char *name;
  const char *version;
  void *trampoline; /* what lookups of a driver function hand out, or another's typed wrapper */
  uint32_t cupti_id;
};

/* By number. The driver's come first, sorted by name. */
extern const struct gb_function gb_functions[GB_FUNCTION_END];

/* A driver function is reached by the first two routes, whose targets differ when
 * another interposer is loaded: sharing one would call that interposer in a loop. */
enum gb_route { GB_BY_SYMBOL, GB_BY_LOOKUP, GB_BY_ROUTER, GB_BY_INJECTION };

/* Where the library call that the thread made last is to go; see libraries.c. */
extern __thread void *gb_routed_target __attribute__((tls_model("initial-exec")));

/* The targets of skipped functions, once known: their wrappers just jump. */
extern void *gb_shortcuts[GB_FUNCTION_END];

struct gb_call {
  struct gb_operands operands;
  const uint64_t *frame; /* the wrapper's GB_FRAME */
  int64_t start;
  uint32_t stack, python;
  uint16_t function;
  uint8_t role; /* 0 when the call is not observed */
  bool recorded;
  int64_t entered; /* before `start`, if the stack was taken first */

  /* For the source of GPU times that measures with events. */
  bool may_measure, is_async, reads_measurements;
  uint64_t shape; /* with a light run's context above it; see light_stacks.c */
  struct gb_pair *pair; /* if this call is measured */
};

/* Returns the function to call, or NULL if there is none. Otherwise gb_leave
 * must follow. `frame` is the wrapper's own frame record. */
void *gb_enter(struct gb_call *call, unsigned function, enum gb_route route, uint64_t stream, uint64_t handle, void *frame);
void gb_leave(struct gb_call *call, int result);

#define GB_ENTER(call, function, route, stream, handle) \
  gb_enter(call, function, route, stream, handle, GB_FRAME)

/* The stack pointer of the function that a frame record returns to. */
static inline uint64_t gb_frame_top(const uint64_t *frame) { return GB_HAS_LINK_REGISTER ? frame[2] : (uint64_t)(frame + 2); }

/* Notes one transfer of a copy. An end is 0 unless it may be host memory. */
void gb_copied(struct gb_call *call, uint64_t from, uint64_t to, uint64_t bytes);

/* Notes what a memory pool was told. */
void gb_pool_was_set(const struct gb_call *call, unsigned attribute, const void *value);

/* host_functions.c: what to hand the driver in place of a host function, or of a node's parameters. */
void *gb_host_function(void *function);
void *gb_host_node(void *parameters, void *copy, size_t size);
void gb_host_node_was_read(void *parameters, size_t size);

/* Comes just before a call that may be measured. `shape` is made with gb_mix. */
void gb_before_work(struct gb_call *call, uint64_t stream, uint64_t shape, bool is_async);
static inline uint64_t gb_mix(uint64_t hash, uint64_t value) { return (hash << 7 | hash >> 57) * 31 + value; }

/* Replaces what cuGetProcAddress found with its trampoline. */
void gb_looked_up(const char *name, void **address);

static inline uint64_t gb_field32(const void *object, size_t offset) {
  uint32_t value;
  memcpy(&value, (const char *)object + offset, sizeof value);
  return value;
}

static inline uint64_t gb_field64(const void *object, size_t offset) {
  uint64_t value;
  memcpy(&value, (const char *)object + offset, sizeof value);
  return value;
}

/* Stands for a handle that processes pass each other. */
static inline uint64_t gb_digest(const void *object, size_t size) {
  uint64_t digest = 0;
  for (size_t at = 0; at + 8 <= size; at += 8) digest = (digest ^ digest >> 32 ^ gb_field64(object, at)) * GB_HASH_FACTOR;
  return digest;
}

static inline uint64_t gb_stream(uint64_t stream, uint64_t by_default) {
  return stream ? stream : by_default;
}

/* One end of a 2D or 3D copy, by its CUmemorytype. */
static inline uint64_t gb_copy_end(uint64_t type, uint64_t host, uint64_t unified) {
  return type == 1 ? host : type == 4 ? unified : 0;
}

/* A batch is judged by its first transfers: asking about each would cost more
 * than the call. */
static inline uint64_t gb_batch_sample(uint64_t count) { return count < 16 ? count : 16; }

#pragma GCC visibility pop

#endif
