/* Taking address space. Under ulimit -v the program comes first: we stop before it is
 * nearly used up, and whatever then goes unrecorded is counted. */
#include "library.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

size_t gb_address_limit(void) {
  struct rlimit limit;
  return getrlimit(RLIMIT_AS, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

static size_t address_space_in_use(void) {
  char text[32] = "";
  int file = syscall(SYS_openat, AT_FDCWD, "/proc/self/statm", O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  syscall(SYS_read, file, text, sizeof text - 1);
  syscall(SYS_close, file);
  size_t pages = 0;
  for (const char *digit = text; *digit >= '0'; digit++) pages = 10 * pages + (*digit - '0');
  return pages * getauxval(AT_PAGESZ);
}

static bool can_spare(size_t size) {
  size_t limit = gb_address_limit();
  return limit == RLIM_INFINITY || address_space_in_use() + size <= limit - limit / 16;
}

/* Under mlockall(MCL_FUTURE), memory that can be read is filled and locked as it is mapped. */
void *gb_map(size_t size, int file) {
  if (!can_spare(size)) return MAP_FAILED;
  void *memory = mmap(NULL, size, PROT_NONE, MAP_NORESERVE | (file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED), file, 0);
  if (memory == MAP_FAILED) return memory;
  syscall(SYS_munlock, memory, size);
  /* A huge page would make each thread pay for tables that it hardly uses. */
  if (file < 0) madvise(memory, size, MADV_NOHUGEPAGE);
  if (mprotect(memory, size, PROT_READ | PROT_WRITE) == 0) return memory;
  munmap(memory, size);
  return MAP_FAILED;
}

bool gb_grow(struct gb_region *region, size_t least) {
  enum { SMALLEST = 16 << 10 };
  if (region->size >= least) return true;
  GB_KEEP_ERRNO;
  size_t size = region->size ? 2 * region->size : SMALLEST;
  if (size < least) size = (least + SMALLEST - 1) & -SMALLEST;
  void *bytes = !region->size ? gb_map(size, -1) : can_spare(size - region->size) ? mremap(region->bytes, region->size, size, MREMAP_MAYMOVE) : MAP_FAILED;
  if (bytes != MAP_FAILED) *region = (struct gb_region){bytes, size};
  return bytes != MAP_FAILED;
}

void gb_unmap(struct gb_region *region) {
  if (region->size) munmap(region->bytes, region->size);
}
