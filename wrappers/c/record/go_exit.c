/* A Go program ends by a bare system call, in a function of four instructions that
 * nothing can interpose on. So that function is made to jump here. */
#include "library.h"

#include <sys/syscall.h>
#include <unistd.h>

/* A goroutine's stack has no room for C. The first thread to come takes this one, and any other waits. */
__attribute__((used, visibility("hidden"), aligned(16))) char gb_go_exit_stack[64 << 10];
__attribute__((used, visibility("hidden"))) int gb_go_exit_taken;
_Static_assert(sizeof gb_go_exit_stack == 0x10000, "GB_GO_EXIT_CODE has this size");

__attribute__((used, visibility("hidden"), no_sanitize_address)) void gb_go_exits(int status) {
  gb_before_ending();
  for (;;) syscall(SYS_exit_group, status);
}

extern char gb_go_exit[] __attribute__((visibility("hidden")));
__asm__(GB_GO_EXIT_CODE);

static int visit_go_code(struct dl_phdr_info *object, size_t size, void *unused) {
  (void)size, (void)unused;
  if (!gb_object_symbol(object, GB_GO_LANDMARK, NULL)) return 0;
  const struct gb_go_exit original = GB_GO_EXIT_ORIGINAL, jump = GB_GO_EXIT_JUMP((uint64_t)gb_go_exit);
  for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
    if (segment->p_type != PT_LOAD || (segment->p_flags & (PF_R | PF_X)) != (PF_R | PF_X)) continue;
    char *code = (char *)(object->dlpi_addr + segment->p_vaddr), *found = memmem(code, segment->p_filesz, &original, sizeof original);
    if (found && (uintptr_t)found % 16 == 0) gb_overwrite(found, &jump, sizeof jump);
  }
  return 0;
}

void gb_hook_go_exit(void) { gb_each_object(visit_go_code, NULL); }
