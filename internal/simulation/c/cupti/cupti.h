/* The simulated CUPTI's state. Its lock is taken inside the driver's, never the other way round. */
#pragma once

#include <sim_cupti.h>
#include <stdatomic.h>
#include <string.h>

#include "../shared/observer.h"
#include "../shared/support.h"

/* One more than the last callback id of the driver domain, at about CUDA 13.0. */
enum { CBID_LIMIT = 807 };

/* A record whose times are not yet known. */
struct ticket {
  struct buffer *buffer; /* NULL once that was delivered by force */
  CUpti_Activity *record;
  LIST_ENTRY(ticket) link;
};

struct buffer {
  uint8_t *bytes;
  size_t size, used, records_left;
  int64_t last_end;        /* of the work in it whose times are known */
  struct buffer **current; /* its thread's pointer to it; NULL once it takes no more records */
  bool full;
  LIST_HEAD(, ticket) tickets;
  TAILQ_ENTRY(buffer) link;
};

extern struct cupti {
  pthread_mutex_t lock;
  pthread_cond_t work_arrived, flushed;
  pthread_key_t thread_exit;
  _Atomic pthread_t worker;
  bool started;
  atomic_bool started_late; /* after a context was made */
  atomic_bool forked;
  uint32_t process;
  CUpti_BuffersCallbackRequestFunc request;
  CUpti_BuffersCallbackCompleteFunc complete;
  CUpti_TimestampCallbackFunc clock;
  int64_t clock_offset; /* the client's clock less CLOCK_MONOTONIC */
  bool has_callbacks_v2; /* which outrank any registered later with the older API */
  bool system_thread_ids;
  atomic_uint kinds; /* a bit for each that is enabled */
  atomic_bool cbids[CBID_LIMIT];
  atomic_uint last_correlation;
  int drop_every;
  size_t placed, dropped;
  uint64_t flushes_asked, flushes_done;
  bool force;
  TAILQ_HEAD(buffers, buffer) buffers; /* not yet delivered */
} cupti;

static inline bool enabled(CUpti_ActivityKind kind) { return cupti.kinds >> kind & 1; }

/* record.c */
size_t record_size(CUpti_ActivityKind); /* 0 for a kind that is not simulated */
uint64_t *record_times(CUpti_Activity *); /* its start, followed by its end */
void record_overhead(uint32_t kind, int64_t start, int64_t end, uint32_t correlation);
extern const struct observer observer;

/* buffer.c; all but the last two need the lock */
struct ticket *buffer_place(const void *record, int64_t start, int64_t end);
void buffer_close(struct buffer *);
void buffer_fill_in(void *ticket, int64_t start, int64_t end);
void buffer_thread_exited(void *);

/* delivery.c */
void *deliver_buffers(void *);
