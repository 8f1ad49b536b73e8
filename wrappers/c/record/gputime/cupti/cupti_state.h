/* What the parts that use CUPTI share. */
#ifndef GB_CUPTI_STATE_H
#define GB_CUPTI_STATE_H

#include "cupti.h"
#include "gputime.h"

#pragma GCC visibility push(hidden)

enum { GB_FLUSH_PERIOD_NS = 100000000 };
enum { GB_ERROR_OTHER_SUBSCRIBER = 39, GB_SUBSCRIBER_SHARES = 32 /* the offset of allowMultipleSubscribers */ };

typedef void gb_request_callback(uint8_t **buffer, size_t *size, size_t *max_records);
typedef void gb_complete_callback(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t valid);
typedef void gb_request_callback_v2(uint8_t **buffer, size_t *size, size_t *max_records, void *info);
typedef void gb_complete_callback_v2(uint8_t *buffer, size_t size, size_t valid, void *info);

/* The copy of CUPTI that we use. */
extern struct gb_cupti {
  struct dl_phdr_info library;
  uint32_t version;
  /* Correlation ids start again after cuptiFinalize, and ours must not. */
  uint32_t correlation_base, last_correlation;
  bool attached; /* to the driver, which serves no other copy from then on */
  bool is_ours;  /* its records go into our buffers */

  int (*get_version)(uint32_t *);
  int (*register_callbacks)(gb_request_callback *, gb_complete_callback *);
  int (*register_clock)(uint64_t (*)(void));
  int (*set_thread_id_type)(int);
  int (*enable)(int), (*disable)(int);
  int (*enable_function)(uint32_t, uint8_t); /* from CUDA 12.6 */
  int (*flush)(uint32_t);
  int (*next_record)(uint8_t *, size_t, void **);
  int (*count_dropped)(void *, uint32_t, size_t *);
} gb_cupti;

/* The program's own profiler: what it has set, and what it still has in use. */
extern struct gb_cupti_client {
  gb_request_callback *request;
  gb_complete_callback *complete;
  gb_request_callback_v2 *request_v2; /* these two outrank the others, even after cuptiUnsubscribe */
  gb_complete_callback_v2 *complete_v2;
  uint64_t (*clock)(void);
  int thread_id_type;

  int calls; /* in progress */
  int buffers;
  uint64_t kinds[2];    /* a bit for each that is enabled */
  bool uses_subscriber; /* with the newer activity API, that of the _v2 functions */
  bool keeps_cupti;     /* it has done what cannot be followed, or made safe */
  int64_t last_use;
} gb_cupti_client;

/* cupti.c */
void gb_yield_cupti(void);
bool gb_is_calling_cupti(void); /* this thread, for us */
void gb_reclaim_cupti_later(void);

/* cupti_buffers.c */
gb_request_callback gb_lend_buffer;
gb_complete_callback gb_take_buffer;
gb_request_callback_v2 gb_lend_buffer_v2;
gb_complete_callback_v2 gb_take_buffer_v2;
int64_t gb_oldest_buffer(int64_t now); /* when it was lent, or now */

/* cupti_clients.c */
bool gb_is_client_collecting(void);
bool gb_is_client_idle(void); /* nor holds anything that our use of CUPTI would spoil */
uint64_t gb_client_time(void);

/* cupti_guard.c */
int gb_call_guarded(int (*function)(uint32_t *), uint32_t *argument);

#pragma GCC visibility pop

#endif
