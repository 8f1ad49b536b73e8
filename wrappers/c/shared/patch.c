/* Changing memory that is the program's. */
#include "library.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

bool gb_protect(uintptr_t address, size_t size, int protection) {
  uintptr_t first_page = address & -getauxval(AT_PAGESZ);
  return mprotect((void *)first_page, address + size - first_page, protection) == 0;
}

bool gb_overwrite(void *address, const void *content, size_t size) {
  int memory = syscall(SYS_openat, AT_FDCWD, "/proc/self/mem", O_WRONLY | O_CLOEXEC);
  if (memory < 0) return false;
  bool written = syscall(SYS_pwrite64, memory, content, size, address) > 0;
  syscall(SYS_close, memory);
  return written;
}
