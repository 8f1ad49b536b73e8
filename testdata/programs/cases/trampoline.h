/* qemu returns from a signal through a page that belongs to no file. Under it, this has a
 * signal return through the same instructions in the program, as the kernel has them in the vDSO. */
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __aarch64__
__attribute__((visibility("hidden"))) void return_from_signal(void);
__asm__(".pushsection .text; nop; return_from_signal: mov x8, 139; svc 0; .popsection");
#endif

static inline void use_own_trampoline(__attribute__((unused)) int number) {
#ifdef __aarch64__
  enum { RESTORER = 0x04000000 };
  struct {
    void *handler;
    unsigned long flags;
    void (*restorer)(void);
    unsigned long mask;
  } action;
  if (!getenv("QEMU_LD_PREFIX") || syscall(SYS_rt_sigaction, number, NULL, &action, sizeof action.mask) != 0) return;
  action.flags |= RESTORER;
  action.restorer = return_from_signal;
  syscall(SYS_rt_sigaction, number, &action, NULL, sizeof action.mask);
#endif
}
