/* A source of GPU times. Each has a folder beside this file, and a line in gputime.c. It writes
 * records into the rings, which its counterpart in internal/capture/collect turns into events. */
#ifndef GB_GPUTIME_H
#define GB_GPUTIME_H

#include "library.h"

#pragma GCC visibility push(hidden)

struct gb_time_source {
  /* Runs once, after the program has initialised the driver, and outside any capture. */
  enum gb_timing (*start)(bool before_contexts);
  void (*switch_to)(bool on); /* as recording pauses and resumes */
  void (*after_fork)(void);   /* in the child, where it must stop without calling CUDA */
};

extern const struct gb_time_source gb_cupti_source, gb_events_source;

#pragma GCC visibility pop

#endif
