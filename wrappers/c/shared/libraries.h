/* The functions of the libraries that --wrap chose. */
#ifndef GB_LIBRARIES_H
#define GB_LIBRARIES_H

#include "wrapper.h"

#pragma GCC visibility push(hidden)

enum {
  GB_LIBRARY_FUNCTIONS = GB_LIBRARY_END - GB_RUNTIME_END,
  /* So many definitions of one function can be handed out by dlsym. */
  GB_TRAMPOLINES = 4,
  GB_STUB_SIZE = 16,
};

struct gb_library_function {
  const char *sonames; /* that its table describes, each with a 0 after it, and then another */
  uint32_t stack_bytes;
  int32_t failure; /* an error that it may return, or 0 */
};

/* These are generated. A stub passes the router an id: a function's number, and
 * above its 16 bits a trampoline's number, or GB_TRAMPOLINES plus a version's. */
extern const struct gb_library_function gb_library_functions[]; /* from GB_RUNTIME_END on */
extern const uint16_t gb_library_order[];                       /* their numbers, by name */
extern const char *const gb_symbol_versions[];
extern char gb_stubs[], gb_stubs_end[]; /* the trampolines come first */

static inline bool gb_is_stub(const void *address) { return (const char *)address >= gb_stubs && (const char *)address < gb_stubs_end; }

/* disguise.c */
void gb_clear_new_weak_references(void);

/* libraries.c */
bool gb_is_library_function(const char *name);
void *gb_library_looked_up(const char *name, void *address); /* returns what to hand out */
void *gb_behind_stub(const void *stub, const void *caller);
void gb_forget_library_targets(void);

/* The outermost library call that a thread is in, if frame is not NULL. */
struct gb_library_call {
  const uint64_t *frame; /* the router's frame record; first, since the router clears it */
  uint64_t return_address;
  uint16_t function;
};
extern __thread struct gb_library_call gb_library_call __attribute__((tls_model("initial-exec")));

/* A call that was left by longjmp or an exception shows by its frame being gone. */
static inline bool gb_in_library(const void *stack_pointer) {
#if GB_HAS_LIBRARIES
  const uint64_t *frame = gb_library_call.frame;
  return (uintptr_t)frame > (uintptr_t)stack_pointer && frame[1] == gb_library_call.return_address;
#else
  return (void)stack_pointer, false;
#endif
}

#pragma GCC visibility pop

#endif
