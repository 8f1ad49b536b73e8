/* Timing the GPU with CUPTI's activity records: starting, flushing, and stepping
 * aside for a program that wants CUPTI itself. */
#include "library.h"

#include <semaphore.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cupti.h"
#include "gputime.h"

enum { BUFFER_SIZE = 128 << 10, BUFFERS = 4096, FLUSH_PERIOD_NS = 100000000, LONGEST_HANDOVER_NS = 2000000000, MAX_FUNCTION_ID = 2048 };

typedef void request_callback(uint8_t **buffer, size_t *size, size_t *max_records);
typedef void complete_callback(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t valid);

static struct {
  pthread_mutex_t lock; /* held while starting, flushing or stopping */
  bool paused, yielded;
  bool attached; /* to the driver, which lasts even once it is stopped */
  bool all_calls;
  struct dl_phdr_info library;
  bool correlated[MAX_FUNCTION_ID]; /* the driver functions that make work, by CUPTI's ids */
  pid_t owner;
  sem_t last_flush_asked;
  uint8_t *buffers;
  int64_t lent_at[BUFFERS]; /* 0 for a buffer that CUPTI does not hold */

  int (*register_callbacks)(request_callback *, complete_callback *);
  int (*register_clock)(uint64_t (*)(void));
  int (*set_thread_id_type)(int);
  int (*enable)(int), (*disable)(int);
  int (*enable_function)(uint32_t, uint8_t); /* from CUDA 12.6 */
  int (*flush)(uint32_t);
  int (*next_record)(uint8_t *, size_t, void **);
  int (*count_dropped)(void *, uint32_t, size_t *);
} cupti = {.lock = PTHREAD_MUTEX_INITIALIZER};

static const int work_kinds[] = {GB_ACTIVITY_CONCURRENT_KERNEL, GB_ACTIVITY_MEMCPY, GB_ACTIVITY_PEER_MEMCPY, GB_ACTIVITY_MEMSET,
                                 GB_ACTIVITY_OVERHEAD};

GB_HOT static uint64_t read_clock(void) { return gb_now(); }

/* A clock cannot be unset, so another client gets this copy of CUPTI's own. */
static uint64_t read_usual_clock(void) { return gb_clock(CLOCK_REALTIME); }

/* CUPTI withholds a buffer while any of its work is unfinished, which on a busy GPU is
 * until it is full. So a thread gets the size that it is likely to fill between flushes. */
static size_t next_buffer_size(int64_t now) {
  enum { SMALLEST = 8 << 10 };
  static __thread __attribute__((tls_model("initial-exec"))) struct {
    int64_t time, size;
  } last;
  int64_t size = last.size * (FLUSH_PERIOD_NS / 2) / (now - last.time + 1);
  last.time = now;
  return last.size = size < SMALLEST ? SMALLEST : size > BUFFER_SIZE ? BUFFER_SIZE : size - size % SMALLEST;
}

static void lend_buffer(uint8_t **buffer, size_t *size, size_t *max_records) {
  *buffer = NULL;
  *size = *max_records = 0;
  int64_t now = gb_now();
  for (size_t i = 0; i < BUFFERS; i++) {
    if (gb_load(&cupti.lent_at[i]) || !gb_swap_if(&cupti.lent_at[i], 0, now)) continue;
    *buffer = cupti.buffers + i * BUFFER_SIZE;
    *size = next_buffer_size(now);
    return;
  }
}

static void read_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t valid) {
  (void)size;
  size_t index = ((uintptr_t)buffer - (uintptr_t)cupti.buffers) / BUFFER_SIZE, dropped = 0;
  if (gb_load(&gb.link) != GB_LINKED || index >= BUFFERS) return;
  GB_KEEP_ERRNO;
  struct gb_thread *thread = &gb_self;
  int level = thread->level;
  gb_set_level(thread, GB_IN_DRIVER);
  bool can_write = gb_map_workspace(thread) && gb_open_ring(thread);
  for (void *activity = NULL; valid && cupti.next_record(buffer, valid, &activity) == 0;) {
    if (can_write) gb_translate_activity(thread, activity);
    else gb_add(&gb.shared->status.lost_gpu_records, 1);
  }
  if (cupti.count_dropped(context, stream, &dropped) == 0 && dropped) gb_add(&gb.shared->status.lost_gpu_records, dropped);
  /* Release pairs with the load in flush, whose watermark must follow the records. */
  gb_store(&cupti.lent_at[index], 0);
  gb_set_level(thread, level);
}

/* CUPTI places a call's records in a buffer before the call returns. So what is
 * still to come belongs to calls that ended after the oldest buffer was lent.
 * Returns whether nothing from before the flush is. */
static bool flush(uint32_t flags) {
  int64_t began = gb_now(), watermark = began;
  if (cupti.flush(flags) != 0) return false;
  for (size_t i = 0; i < BUFFERS; i++) {
    int64_t lent_at = gb_load(&cupti.lent_at[i]);
    if (lent_at && lent_at < watermark) watermark = lent_at;
  }
  gb_store(&gb.shared->status.gpu_watermark, watermark);
  return watermark == began;
}

bool gb_is_correlated(uint32_t id) { return id < MAX_FUNCTION_ID && cupti.correlated[id]; }

static void choose_functions(void) {
  for (unsigned function = 1; function < GB_DRIVER_END; function++)
    if (gb_makes_work(gb.roles[function]) && gb_functions[function].cupti_id < MAX_FUNCTION_ID)
      cupti.correlated[gb_functions[function].cupti_id] = true;
}

static bool switch_functions(bool on) {
  bool any = false;
  /* An older CUPTI refuses the functions that it does not know. */
  for (uint32_t id = 1; cupti.enable_function && id < MAX_FUNCTION_ID; id++) any |= cupti.correlated[id] && cupti.enable_function(id, on) == 0;
  return any;
}

/* Records of calls carry the correlation ids. Asking for a few functions costs
 * least, but gives nothing if CUPTI started after a context was made. Then it
 * also reports a runtime call in place of the driver call inside it. */
static int enable_records(void) {
  int error = 0;
  for (size_t i = 0; !error && i < sizeof work_kinds / sizeof *work_kinds; i++) error = cupti.enable(work_kinds[i]);
  if (error || (!cupti.all_calls && switch_functions(true))) return error;
  cupti.all_calls = true;
  gb_store(&gb.shared->status.runtime_notes, 1);
  cupti.enable(GB_ACTIVITY_RUNTIME);
  return cupti.enable(GB_ACTIVITY_DRIVER);
}

static void disable_records(void) {
  for (size_t i = 0; i < sizeof work_kinds / sizeof *work_kinds; i++) cupti.disable(work_kinds[i]);
  if (cupti.all_calls) {
    cupti.disable(GB_ACTIVITY_DRIVER);
    cupti.disable(GB_ACTIVITY_RUNTIME);
  } else {
    switch_functions(false);
  }
}

/* Gives the work in flight some time to end. That is no CUDA synchronisation. */
static void await_records(void) {
  for (int64_t deadline = gb_now() + LONGEST_HANDOVER_NS; !flush(0) && gb_now() < deadline;) nanosleep(&(struct timespec){0, 1000000}, NULL);
}

/* Takes back every buffer. Work that has not ended comes with no times. */
static void stop(bool for_another_client) {
  GB_KEEP_ERRNO;
  gb_notice_fork();
  struct gb_thread *thread = &gb_self;
  int level = thread->level;
  gb_set_level(thread, GB_IN_DRIVER);
  pthread_mutex_lock(&cupti.lock);
  if (gb.timing && for_another_client) {
    disable_records();
    await_records();
    flush(GB_FLUSH_FORCED);
    cupti.set_thread_id_type(GB_THREAD_ID_DEFAULT);
    cupti.register_clock(read_usual_clock);
    gb_store(&gb.shared->status.timing, GB_TIMING_YIELDED);
  } else if (gb.timing) {
    flush(0);
    flush(GB_FLUSH_FORCED);
  }
  gb_store(&gb.timing, false);
  cupti.yielded |= for_another_client;
  pthread_mutex_unlock(&cupti.lock);
  gb_set_level(thread, level);
}

/* For a signal handler, which may have interrupted a holder of CUPTI's locks:
 * another thread flushes, and gets little time. */
static void stop_from_afar(void) {
  if (!gb_is_timing() || gb_load(&cupti.owner) != getpid()) return;
  sem_post(&cupti.last_flush_asked);
  for (int64_t deadline = gb_clock(CLOCK_MONOTONIC) + 2 * FLUSH_PERIOD_NS; gb_load(&cupti.owner) && gb_clock(CLOCK_MONOTONIC) < deadline;)
    syscall(SYS_nanosleep, &(struct timespec){0, 100000}, NULL); /* libc's would act on a pending cancellation */
}

static void stop_at_exit(void) {
  if (gb_self.level == GB_IN_PROGRAM) stop(false);
  else stop_from_afar();
}

void gb_yield_timing(void) { stop(true); }

const struct dl_phdr_info *gb_attached_cupti(void) { return gb_load(&cupti.attached) ? &cupti.library : NULL; }

static bool is_asked_for_last_flush(void) {
  struct timespec deadline;
  int64_t time = gb_clock(CLOCK_REALTIME) + FLUSH_PERIOD_NS;
  deadline.tv_sec = time / 1000000000;
  deadline.tv_nsec = time % 1000000000;
  return sem_timedwait(&cupti.last_flush_asked, &deadline) == 0;
}

static void *flush_regularly(void *unused) {
  prctl(PR_SET_NAME, "gpublame");
  for (bool running = true; running;) {
    if (is_asked_for_last_flush()) stop(false);
    pthread_mutex_lock(&cupti.lock);
    if ((running = gb.timing)) flush(0);
    pthread_mutex_unlock(&cupti.lock);
  }
  gb_store(&cupti.owner, 0);
  return unused;
}

static void *next_exit;

__attribute__((constructor)) static void find_next_exit(void) { gb_cached_next_symbol(&next_exit, "_exit"); }

/* Python's forked children end here, past every exit handler. So may a signal handler. */
GB_EXPORT void _exit(int status) {
  stop_from_afar();
  if (next_exit) ((void (*)(int))next_exit)(status);
  for (;;) syscall(SYS_exit_group, status);
}

static int start_flushing(void) {
  sigset_t all, before;
  pthread_t id;
  sem_init(&cupti.last_flush_asked, 0, 0);
  cupti.owner = getpid();
  /* The thread inherits the mask, and so takes none of the program's signals. */
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  int error = pthread_create(&id, NULL, flush_regularly, NULL);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return error ? error : pthread_detach(id);
}

static bool bind_functions(const struct dl_phdr_info *library) {
#define BIND(field, name) (cupti.field = gb_object_symbol(library, name, NULL))
  BIND(enable_function, "cuptiActivityEnableDriverApi");
  return BIND(register_callbacks, "cuptiActivityRegisterCallbacks") && BIND(register_clock, "cuptiActivityRegisterTimestampCallback") &&
         BIND(set_thread_id_type, "cuptiSetThreadIdType") && BIND(enable, "cuptiActivityEnable") && BIND(disable, "cuptiActivityDisable") &&
         BIND(flush, "cuptiActivityFlushAll") && BIND(next_record, "cuptiActivityGetNextRecord") &&
         BIND(count_dropped, "cuptiActivityGetNumDroppedRecords");
#undef BIND
}

static enum gb_timing start(const struct dl_phdr_info *library) {
  if (cupti.yielded) return GB_TIMING_YIELDED;
  if (!bind_functions(library)) return GB_TIMING_NOT_FOUND;
  cupti.library = *library;
  choose_functions();
  cupti.buffers = gb_map((size_t)BUFFERS * BUFFER_SIZE, -1);
  int error = cupti.buffers == MAP_FAILED ? ENOMEM : cupti.register_clock(read_clock);
  if (!error) error = cupti.set_thread_id_type(GB_THREAD_ID_SYSTEM);
  if (!error) error = cupti.register_callbacks(lend_buffer, read_buffer);
  if (!error && ((error = enable_records()) || (error = start_flushing()))) disable_records();
  gb.shared->status.timing_error = error;
  if (error) return GB_TIMING_REFUSED;
  atexit(stop_at_exit);
  gb_store(&cupti.attached, true);
  gb_store(&gb.timing, true);
  return GB_TIMING_ON;
}

static enum gb_timing find_and_start(bool before_contexts) {
  if (gb.cupti_path && strcmp(gb.cupti_path, "none") == 0) return GB_TIMING_DISABLED;
  struct dl_phdr_info library;
  if (!gb_find_cupti(&library)) return GB_TIMING_NOT_FOUND;
  pthread_mutex_lock(&cupti.lock);
  cupti.all_calls = !before_contexts;
  enum gb_timing outcome = start(&library);
  pthread_mutex_unlock(&cupti.lock);
  return outcome;
}

static void switch_records(bool on) {
  pthread_mutex_lock(&cupti.lock);
  if (gb.timing && cupti.paused == on) {
    if (on) enable_records();
    else disable_records();
    cupti.paused = !on;
  }
  pthread_mutex_unlock(&cupti.lock);
}

static void after_fork(void) {
  cupti.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  gb.timing = cupti.attached = false;
}

const struct gb_time_source gb_cupti_source = {.start = find_and_start, .switch_to = switch_records, .after_fork = after_fork};
