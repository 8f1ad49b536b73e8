/* The tracing library's state, and what its parts offer each other. */
#ifndef GB_TRACE_H
#define GB_TRACE_H

#include "library.h"

#include "trace_wrapper.h"

#pragma GCC visibility push(hidden)

struct gb_tracer {
  /* Fixed by gb_settings. */
  int configured;
  bool dumps_modules, takes_digests;
  int capability[2]; /* zeros, unless it is overridden */
  char driver[4096]; /* the chosen one's path, or empty */
  struct dl_phdr_info chosen;

  bool driver_answered;
  bool given_up; /* on a gpublame that has gone */
  uint64_t nvtx_handles;
};
extern struct gb_tracer gb_tracer;

struct gb_traced_thread {
  /* The innermost call in progress. */
  uint64_t frame;
  uint16_t function;

  /* A copy to pinned memory, whose bytes are there once its stream is synchronised. */
  uint64_t copy_stream;
  struct gb_rows copy;
};
extern __thread struct gb_traced_thread gb_traced_self __attribute__((tls_model("initial-exec")));

/* trace_ring.c. Records are written between gb_begin_writing and gb_end_writing. */
bool gb_begin_writing(void);
static inline void gb_end_writing(void) { gb_set_level(&gb_self, GB_IN_PROGRAM); }
bool gb_await_reader(size_t size);
void *gb_await_room(int kind, size_t size);
void gb_commit_up_to(struct gb_header *record, const void *end);

/* trace_memory.c */
enum gb_cuda_memory { GB_NOT_CUDAS, GB_CUDAS_HOST_MEMORY };
bool gb_is_on_stack(const void *address, size_t size);
bool gb_is_readable(const void *address, size_t size);
size_t gb_text_size(const void *text, size_t unit, size_t most);
unsigned gb_memory_type(const void *address);
uint8_t *gb_follow(const struct gb_traced *call, const void *result, uint8_t *to);

/* trace_driver.c */
const struct gb_tracer *gb_settings(void);
int gb_absent(void); /* the target of a function that the chosen driver lacks */

/* trace_nvtx.c */
const void *gb_nvtx_message(const void *attributes, bool *wide);

#pragma GCC visibility pop

#endif
