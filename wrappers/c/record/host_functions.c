/* Timing and sampling the program's host functions, which the driver runs on a thread of its
 * own. Each function gets a thunk that stands for it for good, so its data is passed on
 * untouched, and a graph may run it at any time. */
#include "library.h"

/* A CUhostFn reads only the first of a CUstreamCallback's three arguments. */
typedef void host_function(void *, void *, void *);

enum { THUNKS = 64 };
static host_function *originals[THUNKS];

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

static __attribute__((noinline)) void run(void *a, void *b, void *c, int index) {
  struct gb_thread *thread = &gb_self;
  host_function *function = originals[index];
  int64_t start = gb_now();
  bool observed = begin(thread);
  function(a, b, c);
  if (observed) end(thread, function, start);
}

#define EIGHT(each, high) each(high##0) each(high##1) each(high##2) each(high##3) each(high##4) each(high##5) each(high##6) each(high##7)
#define EACH_OCTAL(each) EIGHT(each, 00) EIGHT(each, 01) EIGHT(each, 02) EIGHT(each, 03) EIGHT(each, 04) EIGHT(each, 05) EIGHT(each, 06) EIGHT(each, 07)
#define DEFINE(index) \
  static void thunk_##index(void *a, void *b, void *c) { run(a, b, c, index); }
#define LIST(index) thunk_##index,
EACH_OCTAL(DEFINE)
static host_function *const thunks[THUNKS] = {EACH_OCTAL(LIST)};

void *gb_host_function(void *function) {
  if (!function || !gb_load(&gb.driver_started)) return function;
  for (int i = 0; i < THUNKS; i++) {
    if (function == thunks[i]) break; /* the program read it out of a graph */
    if (!gb_load(&originals[i])) gb_swap_if(&originals[i], NULL, function);
    if (gb_load(&originals[i]) == function) return thunks[i];
  }
  return function;
}

static void *original_of(void *function) {
  for (int i = 0; i < THUNKS; i++)
    if (function == thunks[i]) return originals[i];
  return function;
}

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
