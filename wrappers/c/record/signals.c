/* Sharing signals with the program. It never sees our handlers, and its own
 * use of a signal always wins. */
#include "library.h"

static bool is_handler(void (*action)(int)) { return action != SIG_DFL && action != SIG_IGN; }

static void report_signal_taken(void) {
  if (gb_load(&gb.link) == GB_LINKED && gb_lineage.has_mapping) gb_store(&gb.shared->status.signal_taken, 1);
}

static void start_sampling(void) {
  if (gb.sampling || GB_NEXT(sigaction)(SIGURG, NULL, &gb.program_action) != 0) return;
  if (is_handler(gb.program_action.sa_handler)) {
    report_signal_taken();
    return;
  }
  struct sigaction action = {.sa_sigaction = gb_on_tick, .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
  /* The program's handlers must not run on our stack, nor inside our ring. */
  sigfillset(&action.sa_mask);
  if (GB_NEXT(sigaction)(SIGURG, &action, NULL) != 0) return;
  gb_store(&gb.sampling, true);
  for (struct gb_thread *thread = gb.threads; thread; thread = thread->next) gb_arm(thread);
}

void gb_start_sampling(void) {
  gb_acquire(&gb.threads_lock);
  start_sampling();
  gb_release(&gb.threads_lock);
}

static void stop_sampling(void) {
  GB_KEEP_ERRNO;
  gb_acquire(&gb.threads_lock);
  gb_store(&gb.sampling, false);
  for (struct gb_thread *thread = gb.threads; thread; thread = thread->next) gb_disarm(thread);
  gb_release(&gb.threads_lock);
  /* Ignoring a signal discards those that are pending. */
  GB_NEXT(sigaction)(SIGURG, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
  report_signal_taken();
}

/* Where the program has the default action for a fatal signal, endings.c may have a handler. */
static int set_other_action(int number, const struct sigaction *action, struct sigaction *old) {
  bool replaced = action && action->sa_handler == SIG_DFL && gb_replaces_default(number);
  int result = replaced ? gb_set_default_action(number, old) : GB_NEXT(sigaction)(number, action, old);
  if (result == 0 && old) gb_hide_fatal_handler(old);
  return result;
}

static sighandler_t set_other_handler(sighandler_t (*next)(int, sighandler_t), int number, sighandler_t handler) {
  struct sigaction old = {.sa_handler = SIG_ERR};
  if (handler == SIG_DFL && gb_replaces_default(number)) gb_set_default_action(number, &old);
  else old.sa_handler = next(number, handler);
  gb_hide_fatal_handler(&old);
  return old.sa_handler;
}

GB_EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
  if (number != SIGURG || !gb_load(&gb.sampling)) return set_other_action(number, action, old);
  struct sigaction previous = gb.program_action;
  int result = 0;
  if (action && is_handler(action->sa_handler)) {
    stop_sampling();
    result = GB_NEXT(sigaction)(number, action, NULL);
  } else if (action) {
    gb.program_action = *action;
  }
  if (old) *old = previous;
  return result;
}

static sighandler_t set_handler(sighandler_t (*next)(int, sighandler_t), int number, sighandler_t handler) {
  if (number != SIGURG || !gb_load(&gb.sampling)) return set_other_handler(next, number, handler);
  sighandler_t previous = gb.program_action.sa_handler;
  if (!is_handler(handler)) {
    gb.program_action = (struct sigaction){.sa_handler = handler};
    return previous;
  }
  stop_sampling();
  return next(number, handler) == SIG_ERR ? SIG_ERR : previous;
}

/* glibc has these names for it, and the headers choose among them. */
#define SETTER(name) \
  GB_EXPORT sighandler_t name(int number, sighandler_t handler) { return set_handler(GB_NEXT(name), number, handler); }
SETTER(signal)
SETTER(__sysv_signal)
SETTER(sysv_signal)
SETTER(ssignal)
SETTER(bsd_signal)

static int set_mask(int (*next)(int, const sigset_t *, sigset_t *), int how, const sigset_t *set, sigset_t *old) {
  struct gb_thread *thread = &gb_self;
  bool named = set && sigismember(set, SIGURG) == 1;
  bool blocks = named && (how == SIG_BLOCK || how == SIG_SETMASK);
  bool unblocks = set && (named ? how == SIG_UNBLOCK : how == SIG_SETMASK);
  if (blocks) gb_set_masked(thread, true);
  int result = next(how, set, old);
  if (unblocks) gb_set_masked(thread, false);
  return result;
}

GB_EXPORT int pthread_sigmask(int how, const sigset_t *set, sigset_t *old) { return set_mask(GB_NEXT(pthread_sigmask), how, set, old); }
GB_EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *old) { return set_mask(GB_NEXT(sigprocmask), how, set, old); }

/* These may be called from a signal handler, where a first lookup is unsafe. */
__attribute__((constructor)) static void resolve_early(void) {
  GB_KEEP_ERRNO;
  sigaction(SIGURG, NULL, NULL);
  signal(0, SIG_DFL);
  __sysv_signal(0, SIG_DFL);
  pthread_sigmask(SIG_BLOCK, NULL, NULL);
  sigprocmask(SIG_BLOCK, NULL, NULL);
}
