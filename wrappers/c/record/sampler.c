/* Sampling running threads. A timer on a thread's CPU time fires only while it
 * runs, so no sleep is interrupted; SIGURG is ignored by default, so a stray one
 * harms nobody. */
#include "library.h"

#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "libraries.h"

static int32_t period(void) { return gb.light ? GB_LIGHT_SAMPLE_PERIOD_NS : GB_SAMPLE_PERIOD_NS; }

void gb_record_sample(struct gb_thread *thread, struct gb_site site, int64_t time, int64_t weight) {
  struct gb_sample_record *record = gb_reserve(thread, GB_RECORD_SAMPLE, sizeof *record);
  if (!record) return;
  *record = (struct gb_sample_record){record->header, site, time, weight};
  gb_commit(thread, &record->header);
}

/* Asks by the clock, since a thread that only hands on requests seldom ticks. */
static bool is_needed(struct gb_thread *thread, int64_t now) {
  enum { PERIODS_BETWEEN_ASKING = 8 };
  if (!gb.uses_cuda && !gb.is_worker && now >= thread->asks_at) {
    thread->asks_at = now + (int64_t)PERIODS_BETWEEN_ASKING * period();
    gb.is_worker = gb_run_uses_cuda();
  }
  return gb.uses_cuda || gb.is_worker;
}

static struct gb_site interrupted_site(struct gb_thread *thread, const ucontext_t *context) {
  struct gb_registers registers = GB_REGISTERS(context);
  struct gb_site site = {0};
  if (gb_in_library((void *)registers.sp)) {
    site.callee = (struct gb_callee){gb_library_call.function, gb_library_call.function};
    /* The stack starts inside the instruction that made that call. */
    const uint64_t *frame = gb_library_call.frame;
    registers = (struct gb_registers){.pc = frame[1] - 1, .sp = gb_frame_top(frame), .fp = frame[0]};
  }
  site.stack = gb_interrupted_stack(thread, &registers);
  site.python = gb_python_stack(thread, true);
  return site;
}

/* A launch takes its stack as it returns, which one that hangs never does. */
static void place_long_call(struct gb_thread *thread, const ucontext_t *context) {
  struct gb_site *published = &thread->slot->site;
  if (published->stack != GB_STACK_NONE) return;
  /* The stack of an enclosing runtime call must keep its number. */
  const struct gb_call *outer = thread->runtime_call;
  struct gb_site site = outer && outer->stack != GB_STACK_NONE ? (struct gb_site){.stack = outer->stack, .python = outer->python} : interrupted_site(thread, context);
  published->python = site.python;
  published->stack = site.stack;
}

void gb_on_tick(int signal, siginfo_t *info, void *context) {
  (void)signal;
  struct gb_thread *thread = &gb_self;
  if (!info || info->si_code != SI_TIMER || !thread->armed) return;
  GB_KEEP_ERRNO;
  /* Timers fire on the kernel's tick, so the period says little of the weight. */
  int64_t now = gb_clock(CLOCK_MONOTONIC), cpu_time = gb_clock(CLOCK_THREAD_CPUTIME_ID), weight = cpu_time - thread->cpu_time;
  thread->cpu_time = cpu_time;
  if (thread->missed_ticks && weight > 3 * period()) weight = period();
  thread->missed_ticks = false;
  if (gb_load(&gb.link) == GB_LINKED && !gb_is_wanted()) return;
  /* Just below the interrupted frames, which the outermost call's may be the last of. */
  if (!gb_is_in_program(thread, (const char *)GB_REGISTERS((const ucontext_t *)context).sp - 1)) {
    if (thread->level == GB_IN_TARGET && thread->deferred_weight && thread->ready) place_long_call(thread, context);
    thread->deferred_time = now;
    thread->deferred_weight += weight;
    return;
  }
  /* A worker meets the collector here, once it has proved to do work. */
  if (!is_needed(thread, now) || !gb_link_to_collector() || !gb_map_workspace(thread) || !gb_open_ring(thread)) return;
  gb_record_sample(thread, interrupted_site(thread, context), now, weight);
}

/* Goes on where it stopped, or a thread that often blocks signals would never tick. */
static bool run_timer(struct gb_thread *thread, bool run) {
  struct itimerspec setting = {{0, 0}, {0, 0}}, old;
  if (run) setting = (struct itimerspec){{0, period()}, {0, thread->until_tick ? thread->until_tick : period()}};
  if (syscall(SYS_timer_settime, thread->timer, 0, &setting, &old) != 0) return false;
  thread->until_tick = old.it_value.tv_nsec;
  return true;
}

void gb_arm(struct gb_thread *thread) {
  if (!gb.sampling || thread->armed || !thread->listed) return;
  /* The kernel's name for the CPU clock of a thread. */
  clockid_t clock = (clockid_t)(~(unsigned)thread->tid << 3 | 6);
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG, ._sigev_un._tid = thread->tid};
  if (syscall(SYS_timer_create, clock, &event, &thread->timer) != 0) return;
  thread->cpu_time = gb_clock(clock);
  gb_store(&thread->armed, true);
  if (!thread->masked) run_timer(thread, true);
}

/* A tick left pending while it is blocked would interrupt the thread's next ppoll. */
void gb_set_masked(struct gb_thread *thread, bool masked) {
  /* It fails in a child of vfork, which shares this memory but not the timer. */
  GB_KEEP_ERRNO;
  if (masked == thread->masked || (thread->armed && !run_timer(thread, !masked))) return;
  thread->masked = masked;
  thread->missed_ticks = true;
}

void gb_disarm(struct gb_thread *thread) {
  if (thread->armed) syscall(SYS_timer_delete, thread->timer);
  thread->armed = false;
}
