#include "library.h"

void gb_find_python(void) {}

uint32_t gb_python_stack(struct gb_thread *thread, bool interrupted) {
  (void)thread, (void)interrupted;
  return 0;
}
