/* Sampling running threads. A timer on a thread's CPU time fires only while it
 * runs, so no sleep is interrupted; SIGURG is ignored by default, so a stray one
 * harms nobody. The program's own use of that signal always wins. */
#include "library.h"

#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

void gb_record_sample(struct gb_thread *thread, struct gb_site site, int64_t time, int64_t weight) {
  struct gb_sample_record *record = gb_reserve(thread, GB_RECORD_SAMPLE, sizeof *record);
  if (!record) return;
  *record = (struct gb_sample_record){record->header, site, time, weight};
  gb_commit(thread, &record->header);
}

static bool is_needed(struct gb_thread *thread) {
  enum { TICKS_BETWEEN_ASKING = 8 };
  if (!gb.uses_cuda && !gb.is_worker && thread->unlinked_ticks++ % TICKS_BETWEEN_ASKING == 0) gb.is_worker = gb_run_uses_cuda();
  return gb.uses_cuda || gb.is_worker;
}

static void on_tick(int signal, siginfo_t *info, void *context) {
  (void)signal;
  struct gb_thread *thread = &gb_self;
  if (!info || info->si_code != SI_TIMER || !thread->armed) return;
  GB_KEEP_ERRNO;
  /* Timers fire on the kernel's tick, so the period says little of the weight. */
  int64_t now = gb_now(), cpu_time = gb_clock(CLOCK_THREAD_CPUTIME_ID), weight = cpu_time - thread->cpu_time;
  thread->cpu_time = cpu_time;
  if (gb_load(&gb.link) == GB_LINKED && !gb_is_wanted()) return;
  if (thread->level != GB_IN_PROGRAM) {
    thread->deferred_time = now;
    thread->deferred_weight += weight;
    return;
  }
  /* A worker meets the collector here, once it has proved to do work. */
  if (!is_needed(thread) || !gb_link_to_collector() || !gb_map_workspace(thread) || !gb_open_ring(thread)) return;
  const greg_t *saved = ((ucontext_t *)context)->uc_mcontext.gregs;
  struct gb_registers registers = {.pc = saved[REG_RIP], .sp = saved[REG_RSP], .fp = saved[REG_RBP]};
  struct gb_site site = {.stack = gb_interrupted_stack(thread, &registers)};
  site.python = gb_python_stack(thread, true);
  gb_record_sample(thread, site, now, weight);
}

void gb_arm(struct gb_thread *thread) {
  if (!gb.sampling || thread->armed || thread->masked || !thread->listed) return;
  /* The kernel's name for the CPU clock of a thread. */
  clockid_t clock = (clockid_t)(~(unsigned)thread->tid << 3 | 6);
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG, ._sigev_un._tid = thread->tid};
  if (syscall(SYS_timer_create, clock, &event, &thread->timer) != 0) return;
  thread->cpu_time = gb_clock(clock);
  gb_store(&thread->armed, true);
  struct timespec period = {0, GB_SAMPLE_PERIOD_NS};
  syscall(SYS_timer_settime, thread->timer, 0, &(struct itimerspec){period, period}, NULL);
}

void gb_disarm(struct gb_thread *thread) {
  if (thread->armed) syscall(SYS_timer_delete, thread->timer);
  thread->armed = false;
}

static bool is_handler(void (*action)(int)) { return action != SIG_DFL && action != SIG_IGN; }

static void report_signal_taken(void) {
  if (gb_load(&gb.link) == GB_LINKED) gb_store(&gb.shared->status.signal_taken, 1);
}

static void start_sampling(void) {
  if (gb.sampling || GB_NEXT(sigaction)(SIGURG, NULL, &gb.program_action) != 0) return;
  if (is_handler(gb.program_action.sa_handler)) {
    report_signal_taken();
    return;
  }
  struct sigaction action = {.sa_sigaction = on_tick, .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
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

GB_EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
  if (number != SIGURG || !gb_load(&gb.sampling)) return GB_NEXT(sigaction)(number, action, old);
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

GB_EXPORT sighandler_t signal(int number, sighandler_t handler) {
  if (number != SIGURG || !gb_load(&gb.sampling)) return GB_NEXT(signal)(number, handler);
  struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART}, old;
  return sigaction(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

/* These two may be called from a signal handler, where a first lookup is unsafe. */
__attribute__((constructor)) static void resolve_early(void) {
  GB_KEEP_ERRNO;
  sigaction(SIGURG, NULL, NULL);
  signal(0, SIG_DFL);
}
