/* Making, finding and waiting for streams. */
#include "entry.h"

struct stream *stream_new(CUcontext context, bool blocking) {
  return NEW(struct stream, .context = context, .id = ++driver.last_stream_id, .blocking = blocking);
}

/* The stream's work runs on; whoever next sees it idle frees it. */
void stream_destroy(struct stream *stream) {
  CUcontext context = stream->context;
  capture_abandon(stream);
  stream->destroyed = true;
  if (stream->newest) context_order(NULL, context, false, now_ns());
  else free(stream);
}

static struct stream *thread_stream(CUcontext context) {
  struct stream *stream = thread.streams;
  while (stream && stream->context != context) stream = stream->next_of_thread;
  if (stream) return stream;
  stream = stream_new(context, true);
  stream->next_of_thread = thread.streams;
  return thread.streams = stream;
}

CUresult stream_find(CUstream handle, bool per_thread, struct stream **found) {
  if (!handle) handle = per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  if (handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD) {
    CUcontext context = current_context();
    TRY(check_context(context));
    *found = handle == CU_STREAM_LEGACY ? context->legacy : thread_stream(context);
    return CUDA_SUCCESS;
  }
  *found = handle_object(handle, STREAM);
  return *found ? check_context((*found)->context) : CUDA_ERROR_INVALID_HANDLE;
}

static CUresult create(CUstream *handle, unsigned flags) {
  if (flags > CU_STREAM_NON_BLOCKING) return CUDA_ERROR_INVALID_VALUE;
  return GIVE(handle, handle_new(STREAM, stream_new(current_context(), !flags)));
}

static CUresult destroy(CUstream handle) {
  if (handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD) return CUDA_ERROR_INVALID_HANDLE;
  RESOLVE(struct stream, stream, handle, STREAM);
  stream_destroy(stream);
  handle_free(handle);
  return CUDA_SUCCESS;
}

static CUresult settle(CUstream handle, bool per_thread, CUresult (*observe)(struct work *)) {
  RESOLVE_STREAM(stream, handle, per_thread);
  TRY(capture_forbid(stream));
  int64_t now = now_ns();
  struct work *idle = work_new_mark(now);
  if (stream == stream->context->legacy) stream_order(idle, stream, now);
  else work_follow(idle, stream->newest);
  work_commit(idle, NULL);
  return observe(idle);
}

static CUresult context_of(CUstream handle, bool per_thread, CUcontext *context) {
  RESOLVE_STREAM(stream, handle, per_thread);
  return GIVE(context, stream->context);
}

ENTRY(cuStreamCreate, CONTEXT, (CUstream *stream, unsigned flags), create(stream, flags))
ENTRY(cuStreamCreateWithPriority, CONTEXT, (CUstream *stream, unsigned flags, int priority UNUSED), create(stream, flags))
ENTRY(cuStreamDestroy_v2, LOCK, (CUstream stream), destroy(stream))
ENTRY_PTSZ(cuStreamSynchronize, (CUstream stream), settle(stream, per_thread, work_await))
ENTRY_PTSZ(cuStreamQuery, (CUstream stream), settle(stream, per_thread, work_query))
ENTRY_PTSZ(cuStreamGetCtx, (CUstream stream, CUcontext *context), context_of(stream, per_thread, context))
