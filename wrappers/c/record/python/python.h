/* Reading a thread's Python frames. */
#ifndef GB_PYTHON_H
#define GB_PYTHON_H

#include "python_shared.h"

struct gb_thread;

/* A code object that this thread has described. Its index is its number. */
struct gb_python_code {
  uint64_t address;
  uint64_t identity; /* cheap to read, and seldom the same for the next at this address */
  uint64_t content;  /* a hash of its description */
  uint32_t uses;
  bool is_ambiguous; /* another one has had the same address and identity */
};

/* Part of a thread's workspace, which starts as zeros. */
struct gb_python_space {
  uint32_t generation, code_count, stack_count;
  uint64_t probed_pages[64];
  char folder[GB_PYTHON_MAX_TEXT];
  struct gb_python_link links[GB_PYTHON_MAX_LINKS];
  struct gb_python_code codes[GB_PYTHON_MAX_CODES];
  /* Open addressing. A slot is hash << 16 | number, or 0. */
  uint64_t stacks[1 << GB_PYTHON_STACK_BITS];
};

/* Looks for an interpreter. Called often, and never in a signal handler. */
void gb_find_python(void);

/* Describes this thread's Python frames in its ring, and returns the token that
 * stands for them; 0 if it has none. `interrupted` means in a signal handler. */
uint32_t gb_python_stack(struct gb_thread *thread, bool interrupted);

#endif
