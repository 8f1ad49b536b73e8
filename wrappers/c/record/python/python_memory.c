/* Asking whether memory can be read, without the risk of a fault. */
#include "python_reader.h"

#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE_BITS = 12 };

/* The kernel fetches the signal set before it finds that the request is invalid. */
static bool is_mapped(uint64_t page) {
  return syscall(SYS_rt_sigprocmask, -1, page << PAGE_BITS, NULL, _NSIG / 8) == -1 && errno == EINVAL;
}

/* Answers are kept until probed_pages is cleared. */
bool gb_python_probe(struct gb_python_space *space, uint64_t address, uint64_t size) {
  if (address % 8 || address >> PAGE_BITS == 0 || address + size < address) return false;
  for (uint64_t page = address >> PAGE_BITS; page <= (address + size - 1) >> PAGE_BITS; page++) {
    uint64_t *probed = &space->probed_pages[page % (sizeof space->probed_pages / 8)];
    if (*probed != page && !is_mapped(page)) return false;
    *probed = page;
  }
  return true;
}
