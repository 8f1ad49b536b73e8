/* Starting the simulated CUPTI, and its settings. */
#include <dlfcn.h>
#include <unistd.h>

#include "cupti.h"

enum { VERSION_13_0 = 130001, VERSION_12_4 = 22 };

struct cupti cupti = {.lock = PTHREAD_MUTEX_INITIALIZER,
                      .flushed = PTHREAD_COND_INITIALIZER,
                      .buffers = TAILQ_HEAD_INITIALIZER(cupti.buffers)};

static void disable_in_child(void) { cupti.forked = true; }

static uint64_t default_clock(void) { return read_clock(CLOCK_REALTIME); }

/* The offset is exactly 0 for a clock within a microsecond of CLOCK_MONOTONIC. */
static void set_clock(CUpti_TimestampCallbackFunc clock) {
  int64_t before = now_ns(), theirs = clock(), after = now_ns();
  cupti.clock_offset = before - 1000 <= theirs && theirs <= after + 1000 ? 0 : theirs - after;
  cupti.clock = clock;
}

/* Like the real one, this library is not linked to the driver. */
static CUptiResult start(void) {
  if (cupti.started) return CUPTI_SUCCESS;
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  __typeof__(gpublame_sim_observe) *observe = driver ? dlsym(driver, "gpublame_sim_observe") : NULL;
  if (!observe || !read_switch("GPUBLAME_SIM_DROP_EVERY", INT_MAX, &cupti.drop_every)) return CUPTI_ERROR_NOT_INITIALIZED;
  monotonic_cond_init(&cupti.work_arrived);
  if (pthread_key_create(&cupti.thread_exit, buffer_thread_exited) || pthread_atfork(NULL, NULL, disable_in_child) ||
      !start_thread(deliver_buffers, "cupti-worker"))
    return CUPTI_ERROR_NOT_INITIALIZED;
  cupti.process = getpid();
  set_clock(default_clock);
  cupti.started_late = observe(&observer);
  cupti.started = true;
  return CUPTI_SUCCESS;
}

/* Runs statements with CUPTI started and locked, and evaluates to whether it could start. */
#define STARTED(...)                                  \
  ({                                                  \
    CUptiResult result = CUPTI_ERROR_NOT_INITIALIZED; \
    if (!cupti.forked) {                              \
      pthread_mutex_lock(&cupti.lock);                \
      if (!(result = start())) { __VA_ARGS__; }       \
      pthread_mutex_unlock(&cupti.lock);              \
    }                                                 \
    result;                                           \
  })

CUptiResult cuptiGetVersion(uint32_t *version) {
  int old = 0;
  if (!version || !read_switch("GPUBLAME_SIM_OLD_CUPTI", 1, &old)) return CUPTI_ERROR_INVALID_PARAMETER;
  *version = old ? VERSION_12_4 : VERSION_13_0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
  return clock ? STARTED(set_clock(clock)) : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type) {
  if (type != CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT && type != CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM)
    return CUPTI_ERROR_NOT_SUPPORTED;
  return STARTED(cupti.system_thread_ids = type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  if (!request || !complete) return CUPTI_ERROR_INVALID_PARAMETER;
  return STARTED(if (!cupti.has_callbacks_v2) cupti.request = request, cupti.complete = complete);
}

static CUptiResult switch_kind(CUpti_ActivityKind kind, bool on) {
  if (!record_size(kind)) return CUPTI_ERROR_INVALID_KIND;
  return STARTED(cupti.kinds = (cupti.kinds & ~(1u << kind)) | (unsigned)on << kind);
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) { return switch_kind(kind, true); }

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) { return switch_kind(kind, false); }

CUptiResult cuptiActivityEnableDriverApi(uint32_t cbid, uint8_t enable) {
  uint32_t version;
  if (cuptiGetVersion(&version) || version == VERSION_12_4) return CUPTI_ERROR_NOT_SUPPORTED;
  if (cbid == 0 || cbid >= CBID_LIMIT) return CUPTI_ERROR_INVALID_PARAMETER;
  return STARTED(cupti.cbids[cbid] = enable);
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context UNUSED, uint32_t stream UNUSED, size_t *dropped) {
  if (!dropped) return CUPTI_ERROR_INVALID_PARAMETER;
  return STARTED(*dropped = cupti.dropped; cupti.dropped = 0);
}

CUptiResult cuptiGetTimestamp(uint64_t *time) { return time ? STARTED(*time = cupti.clock()) : CUPTI_ERROR_INVALID_PARAMETER; }

/* The next call starts it again, with none of its settings. */
CUptiResult cuptiFinalize(void) {
  cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  return STARTED(cupti.kinds = 0; cupti.request = NULL; cupti.complete = NULL; cupti.system_thread_ids = false; cupti.started_late = true;
                 cupti.has_callbacks_v2 = false; cupti.last_correlation = 0; set_clock(default_clock); for (int id = 0; id < CBID_LIMIT; id++) cupti.cbids[id] = false);
}
