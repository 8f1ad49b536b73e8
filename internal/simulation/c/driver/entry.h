/* How an exported function is defined: its name, what it needs, its parameters, and an expression for its result. */
#pragma once

#include "driver.h"

enum cbid {
#define FUNCTION(base, suffix, since, cbid) CBID_##base##suffix = cbid,
#define TWINS(base, suffix, twin, since, cbid, twin_cbid) \
  FUNCTION(base, suffix, since, cbid) FUNCTION(base, suffix##twin, since, twin_cbid)
#include "functions.h"
#undef FUNCTION
#undef TWINS
};

/* Each level includes those before it. */
enum needs { NOTHING, INIT, LOCK, CONTEXT };

static inline CUresult call_enter(enum needs needs) {
  if (needs >= INIT && driver.phase != STARTED) return CUDA_ERROR_NOT_INITIALIZED;
  if (needs >= CONTEXT) TRY(check_context(current_context()));
  if (needs >= LOCK) pthread_mutex_lock(&driver.lock);
  return CUDA_SUCCESS;
}

#define DEFINE(name, needs, is_per_thread, parameters, expression) \
  CUresult name parameters {                                       \
    UNUSED const bool per_thread = is_per_thread; \
    const struct observer *observer = driver.observer;             \
    if (observer) observer->call_began(CBID_##name);               \
    CUresult result = call_enter(needs);                           \
    if (!result) {                                                 \
      result = (expression);                                       \
      if (needs >= LOCK) pthread_mutex_unlock(&driver.lock);       \
    }                                                              \
    if (observer) observer->call_ended(result);                    \
    return result;                                                 \
  }

#define ENTRY(name, needs, parameters, expression) DEFINE(name, needs, false, parameters, expression)

/* These define both twins; the expression reads `per_thread` to tell which was called. */
#define ENTRY_PTSZ(name, parameters, expression) \
  DEFINE(name, LOCK, false, parameters, expression) DEFINE(name##_ptsz, LOCK, true, parameters, expression)
#define ENTRY_PTDS(name, parameters, expression) \
  DEFINE(name, LOCK, false, parameters, expression) DEFINE(name##_ptds, LOCK, true, parameters, expression)

/* The stream of a copy or memset; the blocking forms have none, and use the default one. */
struct route {
  CUstream stream;
  bool per_thread, async;
};
#define BLOCKING ((struct route){NULL, per_thread, false})
#define ASYNC ((struct route){stream, per_thread, true})
