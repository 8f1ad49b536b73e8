/* Making the first call of CUPTI without risk. CUPTI 13.2 recurses without end when the
 * driver will not serve it, as under another tool. So that call runs on a stack of its
 * own, and is abandoned if it reaches a page far down in it. */
#include "cupti_state.h"

#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { STACK_SIZE = 1 << 20, TRIPWIRE_AT = STACK_SIZE / 2, ERROR_NOT_INITIALIZED = 15 };

static struct {
  struct gb_thread *thread;
  char *stack;
  int (*function)(uint32_t *);
  uint32_t *argument;
  int result;
  bool tripped;
  ucontext_t call;
  sigjmp_buf back;
  struct sigaction program_action;
} guard;

static bool let_cupti_run(bool allowed) {
  const struct dl_phdr_info *cupti = &gb_cupti.library;
  bool done = true;
  for (const ElfW(Phdr) *segment = cupti->dlpi_phdr; segment < cupti->dlpi_phdr + cupti->dlpi_phnum; segment++)
    if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
      done &= gb_protect(cupti->dlpi_addr + segment->p_vaddr, segment->p_memsz, allowed ? PROT_READ | PROT_EXEC : PROT_READ);
  return done;
}

/* Java and Go take such faults in their normal course. */
static void pass_on(int number, siginfo_t *info, void *context) {
  const struct sigaction *action = &guard.program_action;
  if (action->sa_handler == SIG_DFL || action->sa_handler == SIG_IGN) sigaction(number, action, NULL);
  else if (action->sa_flags & SA_SIGINFO) action->sa_sigaction(number, info, context);
  else action->sa_handler(number);
}

/* The deepest frames are the loader's or the driver's, and may hold their locks. They
 * get the rest of the stack to finish on, and the jump waits for the return to CUPTI. */
static void on_fault(int number, siginfo_t *info, void *context) {
  char *tripwire = guard.stack + TRIPWIRE_AT;
  bool is_caller = &gb_self == guard.thread;
  if (is_caller && !guard.tripped && (size_t)((char *)info->si_addr - tripwire) < GB_LARGEST_PAGE) {
    gb_store(&guard.tripped, true);
    if (mprotect(tripwire, GB_LARGEST_PAGE, PROT_READ | PROT_WRITE) != 0 || !let_cupti_run(false)) siglongjmp(guard.back, 1);
  } else if (!gb_load(&guard.tripped) || !gb_object_holds(&gb_cupti.library, info->si_addr)) {
    pass_on(number, info, context);
  } else if (is_caller) {
    siglongjmp(guard.back, 1);
  }
}

static void make_call(void) {
  guard.result = guard.function(guard.argument);
  siglongjmp(guard.back, 1);
}

int gb_call_guarded(int (*function)(uint32_t *), uint32_t *argument) {
  guard.stack = gb_map(STACK_SIZE, -1);
  if (guard.stack == MAP_FAILED) return ENOMEM;
  guard.thread = &gb_self;
  guard.function = function;
  guard.argument = argument;
  guard.result = ERROR_NOT_INITIALIZED;
  guard.tripped = false;
  mprotect(guard.stack + TRIPWIRE_AT, GB_LARGEST_PAGE, PROT_NONE);
  sigaction(SIGSEGV, NULL, &guard.program_action);
  struct sigaction action = {.sa_sigaction = on_fault, .sa_mask = guard.program_action.sa_mask, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  sigaction(SIGSEGV, &action, NULL);
  if (!sigsetjmp(guard.back, true)) {
    getcontext(&guard.call);
    guard.call.uc_stack = (stack_t){.ss_sp = guard.stack, .ss_size = STACK_SIZE};
    sigfillset(&guard.call.uc_sigmask);
    sigdelset(&guard.call.uc_sigmask, SIGSEGV);
    makecontext(&guard.call, make_call, 0);
    setcontext(&guard.call);
  }
  if (guard.tripped) let_cupti_run(true);
  /* Another thread may have set a handler meanwhile. */
  sigaction(SIGSEGV, &guard.program_action, &action);
  if (action.sa_sigaction != on_fault) sigaction(SIGSEGV, &action, NULL);
  munmap(guard.stack, STACK_SIZE);
  return guard.result;
}
