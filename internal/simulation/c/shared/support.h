/* Plumbing that the simulated driver and CUPTI both need. */
#pragma once

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <time.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define UNUSED __attribute__((unused))

enum { MICROSECOND = 1000, SECOND = 1000000000 };

/* The end of work that follows a host function which has not yet returned. */
#define NOT_KNOWN INT64_MAX

static inline int64_t read_clock(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (int64_t)now.tv_sec * SECOND + now.tv_nsec;
}

static inline int64_t now_ns(void) { return read_clock(CLOCK_MONOTONIC); }

static inline struct timespec to_timespec(int64_t ns) { return (struct timespec){ns / SECOND, ns % SECOND}; }

static inline void monotonic_cond_init(pthread_cond_t *condition) {
  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
  pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
  pthread_cond_init(condition, &attributes);
}

static inline void cond_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline) {
  struct timespec limit = to_timespec(deadline);
  pthread_cond_timedwait(condition, lock, &limit);
}

/* For the simulation's own small objects, which it cannot do without. */
static inline void *allocated(void *memory) {
  if (!memory) {
    fputs("gpublame simulation: out of memory\n", stderr);
    abort();
  }
  return memory;
}

/* NEW(struct t, .field = value) is a heap copy of that initialiser. */
#define NEW(type, ...)                              \
  ({                                                \
    type *object_ = allocated(malloc(sizeof(type))); \
    *object_ = (type){__VA_ARGS__};                 \
    object_;                                        \
  })

/* Makes room for one more item. The capacity is the next power of two, so it need not be stored. */
static inline void *grown(void *items, size_t count, size_t item_size) {
  return count & (count - 1) ? items : allocated(realloc(items, MAX(2 * count, 1) * item_size));
}

/* Starts a detached thread that takes none of the program's signals. */
static inline bool start_thread(void *(*run)(void *), const char *name) {
  sigset_t all, previous;
  pthread_t thread;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  bool started = pthread_create(&thread, NULL, run, NULL) == 0;
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  if (started) {
    pthread_setname_np(thread, name);
    pthread_detach(thread);
  }
  return started;
}

/* Reads a switch into *value, which keeps its default if the switch is unset. */
static inline bool read_switch(const char *name, int most, int *value) {
  const char *text = getenv(name);
  if (!text || !*text) return true;
  char *rest;
  long number = strtol(text, &rest, 10);
  if (*rest || number < 0 || number > most) {
    fprintf(stderr, "gpublame simulation: %s=%s is not a number from 0 to %d\n", name, text, most);
    return false;
  }
  *value = (int)number;
  return true;
}
