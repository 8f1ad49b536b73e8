/* The ways in which a program can choose to end without running its exit handlers.
 * A source of GPU times gets to deliver what it holds before each of them. */
#include "library.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct {
  void (*flush)(void);
  pid_t owner;             /* a child inherits the rest */
  struct gb_thread *dying; /* the thread that has taken a fatal signal */
  int postponements;
} endings;

/* libc's nanosleep would act on a pending cancellation. */
void gb_nap(void) { syscall(SYS_nanosleep, &(struct timespec){0, 100000}, NULL); }

/* Alone the program would be dead by now, so it must not end in another way. */
static void await_death(void) {
  for (struct gb_thread *dying; gb_load(&endings.owner) == getpid() && (dying = gb_load(&endings.dying)) && dying != &gb_self;) gb_nap();
}

void gb_before_ending(void) {
  if (gb_load(&endings.owner) != getpid()) return;
  GB_KEEP_ERRNO;
  endings.flush();
  await_death();
}

/* Those that programs send to end a process, or that end one which has no handler for
 * them. A fault's signal is left out: nothing can be trusted after it. */
static bool is_ending(int number) {
  switch (number) {
  case SIGHUP: case SIGINT: case SIGQUIT: case SIGABRT: case SIGUSR1: case SIGUSR2: case SIGPIPE: case SIGALRM: case SIGTERM: case SIGXCPU:
    return true;
  }
  return false;
}

/* A launch may hold a lock that the flush needs, and soon returns. */
static bool postpone(int number, const siginfo_t *info) {
  enum { MOST = 40, DELAY_NS = 50000 };
  const struct gb_thread *thread = &gb_self;
  bool from_itself = info && info->si_code == SI_TKILL;
  if (thread->level == GB_IN_PROGRAM || from_itself) return false;
  if (thread->level == GB_IN_TARGET && thread->slot && gb.roles[thread->slot->site.callee.function % GB_FUNCTION_END] == GB_ROLE_WAIT) return false;
  /* The delay grows, since on a slow machine the signal alone can take that long. */
  int timer, count = gb_add(&endings.postponements, 1) + 1;
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number};
  return count <= MOST && syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0 &&
         syscall(SYS_timer_settime, timer, 0, &(struct itimerspec){.it_value.tv_nsec = count * DELAY_NS}, NULL) == 0;
}

static void on_fatal_signal(int number, siginfo_t *info, void *context) {
  (void)context;
  GB_KEEP_ERRNO;
  if (gb_load(&endings.owner) == getpid()) {
    if (postpone(number, info)) return;
    gb_swap_if(&endings.dying, NULL, &gb_self);
    endings.flush();
  }
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  GB_NEXT(sigaction)(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
  syscall(SYS_tgkill, getpid(), syscall(SYS_gettid), number);
  GB_NEXT(pthread_sigmask)(SIG_UNBLOCK, &only, NULL);
  /* A debugger has withheld it. */
  gb_store(&endings.dying, NULL);
}

/* The first process of a container is not ended by a signal that it does not handle. */
bool gb_replaces_default(int number) { return is_ending(number) && gb_load(&endings.owner) > 1; }

void gb_hide_fatal_handler(struct sigaction *action) {
  if (action->sa_sigaction == on_fatal_signal) *action = (struct sigaction){.sa_handler = SIG_DFL};
}

int gb_set_default_action(int number, struct sigaction *old) {
  struct sigaction action = {.sa_sigaction = on_fatal_signal, .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
  sigfillset(&action.sa_mask);
  return GB_NEXT(sigaction)(number, &action, old);
}

static bool has_default_action(int number) {
  struct sigaction action;
  return GB_NEXT(sigaction)(number, NULL, &action) == 0 && action.sa_handler == SIG_DFL;
}

void gb_watch_endings(void (*flush)(void)) {
  endings.flush = flush;
  endings.dying = NULL;
  if (__atomic_exchange_n(&endings.owner, getpid(), __ATOMIC_ACQ_REL) == getpid()) return;
  atexit(await_death);
  gb_hook_go_exit();
  for (int number = 1; number < SIGSYS; number++) {
    struct sigaction old;
    /* Another thread may set a handler between the first two calls. */
    if (gb_replaces_default(number) && has_default_action(number) && gb_set_default_action(number, &old) == 0 && old.sa_handler != SIG_DFL)
      GB_NEXT(sigaction)(number, &old, NULL);
  }
}

/* The kernel itself restores the default action for a handler that is to run once. */
static void before_signal_to_self(int number) {
  if (number == SIGKILL || (is_ending(number) && has_default_action(number))) gb_before_ending();
}

GB_EXPORT int kill(pid_t pid, int number) {
  if (number && gb_load(&endings.owner) && (pid == 0 || pid == getpid() || pid == -getpgrp())) before_signal_to_self(number);
  return GB_NEXT(kill)(pid, number);
}

GB_EXPORT int killpg(pid_t group, int number) {
  if (gb_load(&endings.owner) && (group == 0 || group == getpgrp())) before_signal_to_self(number);
  return GB_NEXT(killpg)(group, number);
}

GB_EXPORT int raise(int number) {
  if (gb_load(&endings.owner)) before_signal_to_self(number);
  return GB_NEXT(raise)(number);
}

/* Python's forked children end by the first. */
#define EXIT(name)                  \
  GB_EXPORT void name(int status) { \
    gb_before_ending();             \
    GB_NEXT(name)(status);          \
    __builtin_trap();               \
  }
EXIT(_exit)
EXIT(_Exit)
EXIT(quick_exit)
