/* Timing and sampling the program's host functions, which the driver runs on a thread of its
 * own. Each function gets a thunk that stands for it for good, so its data is passed on
 * untouched, and a graph may run it at any time. */
#include "library.h"

/* A CUhostFn reads only the first of a CUstreamCallback's three arguments. */
typedef void host_function(void *, void *, void *);

enum { THUNK_BITS = 12, THUNKS = 1 << THUNK_BITS, THUNK_SIZE = 16 };
_Static_assert(THUNKS == 4096, "GB_THUNKS_CODE has this many");

/* Open addressing. A function's thunk has the index of its slot. */
static host_function *originals[THUNKS];
extern char gb_thunks[] __attribute__((visibility("hidden")));
__asm__(GB_THUNKS_CODE);

/* The driver's thread may block every signal. */
static void let_ticks_in(void) {
  sigset_t tick;
  sigemptyset(&tick);
  sigaddset(&tick, SIGURG);
  pthread_sigmask(SIG_UNBLOCK, &tick, NULL);
}

/* Makes the driver's thread one of the program's. Under CUDA_LAUNCH_BLOCKING, say, the
 * function may run inside a call instead, whose thread is left as it is. */
static bool begin(struct gb_thread *thread) {
  GB_KEEP_ERRNO;
  if (thread->level != GB_IN_DRIVER || thread->entry.frame || !gb_load(&gb.recording)) return false;
  if (!thread->ready) {
    if (!gb_prepare_thread(thread)) return false;
    if (gb_load(&gb.sampling)) let_ticks_in();
  }
  thread->deferred_weight = 0;
  gb_store(&thread->slot->uses_cuda, 1);
  gb_set_level(thread, GB_IN_PROGRAM);
  return true;
}

static void end(struct gb_thread *thread, host_function *function, int64_t start) {
  GB_KEEP_ERRNO;
  gb_set_level(thread, GB_IN_DRIVER);
  /* The function may have forked. */
  if (!thread->ready) return;
  thread->entry.frame = NULL;
  gb_store(&thread->slot->uses_cuda, 0);
  struct gb_host_run_record *record = gb_reserve(thread, GB_RECORD_HOST_RUN, sizeof *record);
  if (!record) return;
  *record = (struct gb_host_run_record){record->header, gb_load(&gb.shared->status.generation), (uint64_t)function, start, gb_now()};
  gb_commit(thread, &record->header);
}

__attribute__((used, visibility("hidden"))) void gb_run_host_function(void *a, void *b, void *c, int index) {
  struct gb_thread *thread = &gb_self;
  host_function *function = originals[index];
  int64_t start = gb_now();
  bool observed = begin(thread);
  function(a, b, c);
  if (observed) end(thread, function, start);
}

static bool is_thunk(const void *function) { return (uintptr_t)function - (uintptr_t)gb_thunks < THUNKS * THUNK_SIZE; }

void *gb_host_function(void *function) {
  /* The program may have read a thunk out of a graph. */
  if (!function || !gb_load(&gb.driver_started) || is_thunk(function)) return function;
  for (uint32_t probe = 0; probe < THUNKS; probe++) {
    uint32_t slot = (gb_hash((uintptr_t)function, THUNK_BITS) + probe) % THUNKS;
    if (!gb_load(&originals[slot])) gb_swap_if(&originals[slot], NULL, function);
    if (gb_load(&originals[slot]) == function) return gb_thunks + slot * THUNK_SIZE;
  }
  return function;
}

static void *original_of(void *function) { return is_thunk(function) ? originals[((char *)function - gb_thunks) / THUNK_SIZE] : function; }

/* Both kinds of parameters hold the function first: CUgraphNodeParams after its type. */
static void **function_in(void *parameters, size_t size) {
  enum { HOST_NODE = 3, AFTER_TYPE = 16 };
  if (!parameters || size <= AFTER_TYPE) return parameters;
  return gb_field32(parameters, 0) == HOST_NODE ? (void **)((char *)parameters + AFTER_TYPE) : NULL;
}

void *gb_host_node(void *parameters, void *copy, size_t size) {
  /* A driver that has not started refuses the call without reading its parameters, which may then be wild. */
  if (!gb_load(&gb.driver_started) || !function_in(parameters, size)) return parameters;
  void **function = function_in(memcpy(copy, parameters, size), size);
  *function = gb_host_function(*function);
  return copy;
}

void gb_host_node_was_read(void *parameters, size_t size) {
  void **function = function_in(parameters, size);
  if (function) *function = original_of(*function);
}
