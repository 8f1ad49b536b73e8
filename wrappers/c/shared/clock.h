/* The time of events. Asking the system for it twice would be most of a wrapper's
 * cost, so for a millisecond after each answer a thread counts the processor's
 * ticks instead. It errs early, by tens of nanoseconds, and never runs backwards. */
#ifndef GB_CLOCK_H
#define GB_CLOCK_H

struct gb_stopwatch {
  uint64_t started; /* in ticks */
  uint64_t range;   /* how many ticks it may run for; 0 while the rate is in doubt */
  uint64_t rate;    /* nanoseconds in 2^32 ticks */
  int64_t start, latest;
  /* Where the measurement of the next rate began. */
  uint64_t base_ticks;
  int64_t base_time;
};
extern __thread struct gb_stopwatch gb_stopwatch __attribute__((tls_model("initial-exec")));

static inline int64_t gb_clock(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1000000000ll + time.tv_nsec;
}

int64_t gb_restart_stopwatch(void);

/* CLOCK_MONOTONIC. A signal handler uses gb_clock, which has no state to tear. */
static inline int64_t gb_now(void) {
  struct gb_stopwatch *watch = &gb_stopwatch;
  uint64_t elapsed = gb_ticks() - watch->started;
  int64_t now = elapsed < watch->range ? watch->start + (int64_t)(elapsed * watch->rate >> 32) : gb_restart_stopwatch();
  return watch->latest = now > watch->latest ? now : watch->latest;
}

#endif
