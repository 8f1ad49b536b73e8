/* A stream's queue of unfinished work, and the order that streams impose. */
#include "driver.h"

/* Forgets finished work. This frees a destroyed stream that has become idle. */
static void retire(struct stream *stream, int64_t now) {
  for (struct work *work; (work = stream->oldest) && work->end <= now; work_release(work)) {
    stream->oldest = work->next_in_stream;
    stream->depth--;
  }
  if (stream->newest && !stream->oldest) {
    stream->newest = NULL;
    LIST_REMOVE(stream, busy);
    if (stream->destroyed) free(stream);
  }
}

/* Makes work, if there is any, follow what a context's streams hold. */
void context_order(struct work *work, CUcontext context, bool blocking_only, int64_t now) {
  for (struct stream *stream = LIST_FIRST(&context->busy), *next; stream; stream = next) {
    next = LIST_NEXT(stream, busy);
    if (work && (stream->blocking || !blocking_only)) work_follow(work, stream->newest);
    retire(stream, now);
  }
}

void stream_order(struct work *work, struct stream *stream, int64_t now) {
  struct stream *legacy = stream->context->legacy;
  if (stream == legacy) {
    context_order(work, stream->context, true, now);
    return;
  }
  work_follow(work, stream->newest);
  if (stream->blocking) work_follow(work, legacy->newest);
}

/* Waits until the stream can take more, and says when that was. */
CUresult stream_make_room(struct stream *stream, int64_t *now) {
  CUcontext context = stream->context;
  if (stream == context->legacy && capture_forbid_all(context, true)) return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
  for (;;) {
    while (context->holders) pthread_cond_wait(&driver.progress, &driver.lock);
    retire(stream, *now = now_ns());
    if (stream->depth < driver.timing.queue_depth) return CUDA_SUCCESS;
    work_await(work_retain(stream->oldest));
    note_overhead(CUPTI_ACTIVITY_OVERHEAD_COMMAND_BUFFER_FULL, *now);
  }
}

/* Takes over the caller's reference. */
void stream_append(struct stream *stream, struct work *work) {
  if (stream->newest) {
    stream->newest->next_in_stream = work;
  } else {
    stream->oldest = work;
    LIST_INSERT_HEAD(&stream->context->busy, stream, busy);
  }
  stream->newest = work;
  stream->depth++;
}

/* Makes the stream's next work, which the caller may order further and must then
 * commit. An operation that is captured instead leaves *work NULL. */
CUresult stream_prepare(struct stream *stream, const struct operation *operation, struct work **work) {
  *work = NULL;
  if (stream->capture.graph) return capture_add(stream, operation);
  int64_t now;
  TRY(stream_make_room(stream, &now));
  *work = work_new(operation, stream->context->device, now);
  stream_order(*work, stream, now);
  return CUDA_SUCCESS;
}

void stream_commit(struct stream *stream, struct work *work) {
  struct placement placement = stream_placement(stream);
  work_commit(work, &placement);
  stream_append(stream, work);
}

CUresult stream_submit(struct stream *stream, const struct operation *operation) {
  struct work *work;
  TRY(stream_prepare(stream, operation, &work));
  if (work) stream_commit(stream, work);
  return CUDA_SUCCESS;
}
