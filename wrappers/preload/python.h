/* Reading a thread's Python frames. */
#ifndef GB_PYTHON_H
#define GB_PYTHON_H

struct gb_thread;

/* Part of a thread's workspace, which starts as zeros. */
struct gb_python_space {
  uint32_t unused;
};

/* Looks for an interpreter. Called often, and never in a signal handler. */
void gb_find_python(void);

/* Describes this thread's Python frames in its ring, and returns the token that
 * stands for them; 0 if it has none. `interrupted` means in a signal handler. */
uint32_t gb_python_stack(struct gb_thread *thread, bool interrupted);

#endif
