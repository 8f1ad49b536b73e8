/* GPU times from CUDA events around a few launches. docs/reference/light.md describes the method. */
#ifndef GB_EVENTS_H
#define GB_EVENTS_H

#include "gputime.h"

#pragma GCC visibility push(hidden)

/* events_choice.c: which launches to measure */
enum gb_priority { GB_NOT_MEASURED, GB_ROUTINE, GB_UNSEEN };
enum gb_priority gb_choose_launch(uint32_t key, int64_t now);
void gb_count_measurement(uint32_t key, int64_t now);
void gb_learn_length(uint32_t key, int64_t length);

/* events_pairs.c: the events of each context */
struct gb_pair {
  void *begin, *end; /* CUevents */
  struct gb_pool *pool;
  uint64_t stream;
  const struct gb_thread *owner;
  uint32_t key;
  int state;
  bool has_end;
  struct gb_measurement_record record;
};

bool gb_bind_event_functions(void);
struct gb_pair *gb_begin_pair(uint64_t stream, enum gb_priority priority, bool *refused);
void gb_end_pair(struct gb_pair *pair, bool with_end);
/* Returns how many. `newest` has only just been recorded, and is passed over. */
int gb_read_pairs(struct gb_thread *thread, const struct gb_pair *newest);
void gb_pairs_after_fork(void);

#pragma GCC visibility pop

#endif
