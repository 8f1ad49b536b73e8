/* The simulated driver's objects. One mutex guards them all; a call lets go of it only to wait. */
#pragma once

#include <sim_cuda.h>
#include <stdatomic.h>
#include <string.h>

#include "../shared/observer.h"
#include "../shared/support.h"

enum { DRIVER_VERSION = 13000, MAX_DEVICES = 64 };
enum { MULTIPROCESSORS = 132, THREADS_PER_MULTIPROCESSOR = 2048, MAX_BLOCK_THREADS = 1024 };

#define TRY(expression)              \
  do {                               \
    CUresult failure = (expression); \
    if (failure) return failure;     \
  } while (0)

/* One operation on its way through a device. Its times are fixed as soon as those of all that it follows are. */
struct work {
  unsigned references, unmet; /* unmet counts what it follows that has no end yet */
  int64_t start, end;         /* until end is known, start is a lower bound */
  uint64_t sequence;
  struct work **followers;
  size_t follower_count;
  struct work *next_in_stream, *next_ready;
  void *ticket;  /* the observer's */
  void *garbage; /* freed once the operation has been carried out */
  int device;
  struct operation operation;
};

struct node_set {
  uint32_t *members;
  size_t count;
};

struct graph {
  unsigned references;
  struct node {
    struct operation operation;
    struct node_set after;
  } *nodes; /* in the order of capture */
  size_t count;
  struct stream *origin; /* while it is being captured */
  bool invalidated, is_global;
};

/* A place in a capture: what comes next follows these nodes. */
struct capture_point {
  struct graph *graph;
  struct node_set frontier;
};

struct stream {
  struct CUctx_st *context;
  uint32_t id;
  bool blocking, destroyed;
  struct work *oldest, *newest; /* NULL once the stream is known to be idle */
  size_t depth;
  struct capture_point capture;
  LIST_ENTRY(stream) busy, capturing;
  struct stream *next_of_thread;
};

/* Contexts are never freed, since any thread's stack may still name one. */
struct CUctx_st {
  int device;
  uint32_t id;
  atomic_uint retained; /* 0 once destroyed */
  unsigned holders;     /* blocked calls that keep other threads from submitting */
  struct stream *legacy;
  LIST_HEAD(, stream) busy, capturing;
};

struct device {
  CUcontext primary;
  TAILQ_HEAD(spans, span) full; /* when kernels fill it, in order */
};

struct allocation {
  char *first;
  size_t bytes;
  enum memory_kind kind;
  enum source { ALLOCATED, POOLED, HOST_ALLOCATED, REGISTERED, MAPPED } source;
  int device;
  CUcontext context;
};

struct function {
  const char *name;
  bool takes_duration;
  CUcontext context;       /* NULL for a library's kernel */
  uint64_t loaded_devices; /* a bit for each */
  void *handle;
};

enum handle_kind { FREED, STREAM, EVENT, MODULE, LIBRARY, FUNCTION, LIBRARY_KERNEL, GRAPH, EXECUTABLE, ARRAY_HANDLE,
                   PHYSICAL_MEMORY, HANDLE_KINDS };

extern struct driver {
  pthread_mutex_t lock;
  pthread_cond_t progress; /* a host function returned, or a context is no longer held */
  _Atomic enum { UNSTARTED, STARTED, FORKED } phase;
  const struct observer *_Atomic observer;
  struct timing {
    int64_t launch, gap, wake, shortest, lazy_load;
    size_t queue_depth;
  } timing;
  int device_count;
  struct device devices[MAX_DEVICES];
  uint64_t last_sequence;
  atomic_uint last_context_id;
  uint32_t last_stream_id, last_graph_id;
  struct handle *spare_handles[HANDLE_KINDS];
  void *allocations, *kernel_names; /* tsearch trees */
  pthread_key_t thread_exit;
  struct {
    bool started;
    pthread_cond_t arrived;
    struct work *ready; /* by start */
  } host;
} driver;

extern __thread struct thread {
  CUcontext *contexts;
  size_t depth;
  struct stream *streams; /* its default streams, one for each context */
} thread;

static inline CUcontext current_context(void) { return thread.depth ? thread.contexts[thread.depth - 1] : NULL; }

static inline CUresult check_context(CUcontext context) {
  return !context ? CUDA_ERROR_INVALID_CONTEXT : context->retained ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

static inline CUresult check_device(CUdevice device) {
  return device >= 0 && device < driver.device_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

static inline struct placement stream_placement(const struct stream *stream) {
  return (struct placement){.device = stream->context->device, .context = stream->context->id, .stream = stream->id};
}

/* Stores a call's result where the caller asked, computing it only if there is such a place. */
#define GIVE(place, value) ((place) ? (*(place) = (value), CUDA_SUCCESS) : CUDA_ERROR_INVALID_VALUE)

/* handle.c */
void *handle_new(enum handle_kind, void *object);
void *handle_object(const void *handle, enum handle_kind); /* NULL if it is not a live one of that kind */
void handle_free(void *handle);

/* Declares `type *name` as the object of a handle, or fails the call. */
#define RESOLVE(type, name, handle, kind)  \
  type *name = handle_object(handle, kind); \
  if (!name) return CUDA_ERROR_INVALID_HANDLE

/* work.c */
struct work *work_new(const struct operation *, int device, int64_t now);
struct work *work_new_mark(int64_t now);
struct work *work_retain(struct work *);
void work_release(struct work *);
void work_follow(struct work *, struct work *earlier);
void work_commit(struct work *, const struct placement *);
void work_finish(struct work *, int64_t end);
CUresult work_await(struct work *);
CUresult work_query(struct work *);
void pause_until(int64_t deadline);
void note_overhead(uint32_t kind, int64_t start);

/* capacity.c */
int64_t device_admit(struct device *, const struct operation *kernel, int64_t ready);

/* host.c */
bool collective_join(struct work *work);
void host_function_ready(struct work *);

/* queue.c */
CUresult stream_make_room(struct stream *, int64_t *now);
void stream_order(struct work *, struct stream *, int64_t now);
void stream_append(struct stream *, struct work *);
CUresult stream_prepare(struct stream *, const struct operation *, struct work **);
void stream_commit(struct stream *, struct work *);
CUresult stream_submit(struct stream *, const struct operation *);
void context_order(struct work *, CUcontext, bool blocking_only, int64_t now);

/* stream.c */
struct stream *stream_new(CUcontext, bool blocking);
void stream_destroy(struct stream *);
CUresult stream_find(CUstream, bool per_thread, struct stream **);

/* Declares `struct stream *name` as the stream that a handle means, or fails the call. */
#define RESOLVE_STREAM(name, handle, per_thread) \
  struct stream *name;                           \
  TRY(stream_find(handle, per_thread, &name))

/* context.c */
void thread_exited(void *);
CUresult context_await(CUcontext);
CUresult context_await_holding(CUcontext);

/* capture.c */
void capture_join(struct capture_point *, const struct capture_point *other);
void capture_leave(struct capture_point *);
void capture_abandon(struct stream *);
CUresult capture_add(struct stream *, const struct operation *);
CUresult capture_follow(struct stream *, const struct capture_point *);
CUresult capture_forbid(struct stream *);
CUresult capture_forbid_unsafe(void);
CUresult capture_forbid_all(CUcontext, bool blocking_only);

/* graph.c */
CUgraph graph_handle(struct graph *);
void graph_release(struct graph *);

/* module.c */
bool function_load(struct function *, int device);

/* memory.c */
void allocation_add(void *first, size_t bytes, enum memory_kind, enum source, int device);
struct allocation *allocation_overlapping(const void *first, size_t bytes);
void allocation_remove(struct allocation *);
CUresult memory_allocate(void **first, size_t bytes, enum memory_kind, enum source, int device);
CUresult memory_free(void *first, enum source);

/* array.c */
CUresult array_region(CUarray, struct region *);

/* transfer.c */
void transfer_carry_out(const struct operation *);
void transfer_stage(struct work *);
CUresult transfer_check(struct operation *);
