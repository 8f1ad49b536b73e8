/* What the generated tracing wrappers and the hand-written code ask of each other. */
#ifndef GB_TRACE_WRAPPER_H
#define GB_TRACE_WRAPPER_H

#include "wrapper.h"

#include "trace_records.h"

#pragma GCC visibility push(hidden)

/* A wrapper packs its arguments, aligned structs among them, only to copy them as bytes. */
#if __GNUC__ >= 8
#pragma GCC diagnostic ignored "-Wpacked-not-aligned"
#endif

enum gb_follow_kind { GB_FOLLOW_VALUES, GB_FOLLOW_TEXT, GB_FOLLOW_WIDE_TEXT, GB_FOLLOW_TEXTS, GB_FOLLOW_MESSAGE };

/* A pointer to follow. Offsets are into the arguments; -1 is the result, or no count. */
struct gb_follow {
  uint8_t kind; /* enum gb_follow_kind */
  bool output;
  uint16_t size; /* of a value */
  int16_t pointer, count;
};

struct gb_plan {
  uint32_t first_follow;
  uint16_t follow_count, arguments_size, result_size;
  uint16_t most_followed; /* bytes */
  bool has_status, only_asks;
};

extern const struct gb_follow gb_follows[];
extern const struct gb_plan gb_plans[GB_FUNCTION_END];

struct gb_traced {
  const void *arguments;
  int64_t end; /* if it was taken early, so as to leave our own work out */
  uint64_t frame, outer_frame, digest, copy_stream;
  uint16_t function; /* 0 when the call is not traced */
  uint16_t outer_function;
};

/* Returns the function to call, or NULL if there is none. gb_trace_leave must follow. */
void *gb_trace_enter(struct gb_traced *call, unsigned function, enum gb_route route, const void *arguments, void *frame);
void gb_trace_leave(struct gb_traced *call, const void *result);

/* Before a call that loads a module. A size of 0 is read from the image. */
void gb_trace_image(const void *image, uint64_t size);
void gb_trace_image_file(const char *path);

/* The host's side of a copy. */
struct gb_rows {
  uint64_t first, width, height, pitch, depth, slice_pitch;
};

/* After a call that succeeded. The stream of a blocking copy is 0. */
void gb_trace_copied(struct gb_traced *call, const struct gb_rows *rows, uint64_t stream);
void gb_trace_synchronized(struct gb_traced *call, uint64_t stream);
void gb_trace_launched(struct gb_traced *call, void *kernel);
void gb_trace_unloaded(void);
void gb_trace_capability(void *major, void *minor);

/* NVTX's results. */
enum { GB_NVTX_NO_DEPTH = -2 };
uint64_t gb_nvtx_new_handle(void);
uint64_t gb_nvtx_register(const void *text, bool wide);

#pragma GCC visibility pop

#endif
