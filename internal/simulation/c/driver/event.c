/* An event stands for its latest record: a mark in a stream, or a point in a capture. */
#include "entry.h"

struct event {
  bool timed;
  unsigned long long context_id;
  struct work *mark;
  struct capture_point capture;
};

static CUresult create(CUevent *handle, unsigned flags) {
  return GIVE(handle, handle_new(EVENT, NEW(struct event, .context_id = current_context()->id, .timed = !(flags & CU_EVENT_DISABLE_TIMING))));
}

static void clear(struct event *event) {
  work_release(event->mark);
  event->mark = NULL;
  capture_leave(&event->capture);
}

static CUresult destroy(CUevent handle) {
  RESOLVE(struct event, event, handle, EVENT);
  clear(event);
  free(event);
  handle_free(handle);
  return CUDA_SUCCESS;
}

static CUresult record(CUevent handle, CUstream stream_handle, bool per_thread) {
  RESOLVE(struct event, event, handle, EVENT);
  RESOLVE_STREAM(stream, stream_handle, per_thread);
  if (event->context_id != stream->context->id) return CUDA_ERROR_INVALID_HANDLE;
  if (stream->capture.graph) {
    clear(event);
    capture_join(&event->capture, &stream->capture);
    return CUDA_SUCCESS;
  }
  TRY(stream_submit(stream, &(struct operation){.kind = MARK}));
  clear(event);
  event->mark = work_retain(stream->newest);
  return CUDA_SUCCESS;
}

static CUresult stream_wait(CUstream stream_handle, bool per_thread, CUevent handle) {
  RESOLVE(struct event, event, handle, EVENT);
  RESOLVE_STREAM(stream, stream_handle, per_thread);
  if (event->capture.graph) return capture_follow(stream, &event->capture);
  if (!event->mark) return CUDA_SUCCESS;
  if (stream->capture.graph && capture_forbid(stream)) return CUDA_ERROR_STREAM_CAPTURE_ISOLATION;
  /* Preparing may wait, and meanwhile another thread may record or destroy the event. */
  struct work *mark = work_retain(event->mark), *work;
  CUresult result = stream_prepare(stream, &(struct operation){.kind = MARK}, &work);
  if (work) {
    work_follow(work, mark);
    stream_commit(stream, work);
  }
  work_release(mark);
  return result;
}

static CUresult settle(CUevent handle, CUresult (*observe)(struct work *)) {
  RESOLVE(struct event, event, handle, EVENT);
  if (event->capture.graph) {
    event->capture.graph->invalidated = true;
    return CUDA_ERROR_CAPTURED_EVENT;
  }
  TRY(capture_forbid_unsafe());
  return event->mark ? observe(work_retain(event->mark)) : CUDA_SUCCESS;
}

static CUresult elapsed(float *ms, CUevent from_handle, CUevent to_handle) {
  RESOLVE(struct event, from, from_handle, EVENT);
  RESOLVE(struct event, to, to_handle, EVENT);
  if (!from->timed || !to->timed || !from->mark || !to->mark) return CUDA_ERROR_INVALID_HANDLE;
  if (MAX(from->mark->end, to->mark->end) > now_ns()) return CUDA_ERROR_NOT_READY;
  return GIVE(ms, (to->mark->end - from->mark->end) / 1e6);
}

ENTRY(cuEventCreate, CONTEXT, (CUevent *event, unsigned flags), create(event, flags))
ENTRY(cuEventDestroy_v2, LOCK, (CUevent event), destroy(event))
ENTRY_PTSZ(cuEventRecord, (CUevent event, CUstream stream), record(event, stream, per_thread))
ENTRY_PTSZ(cuStreamWaitEvent, (CUstream stream, CUevent event, unsigned flags UNUSED), stream_wait(stream, per_thread, event))
ENTRY(cuEventSynchronize, LOCK, (CUevent event), settle(event, work_await))
ENTRY(cuEventQuery, LOCK, (CUevent event), settle(event, work_query))
ENTRY(cuEventElapsedTime, LOCK, (float *ms, CUevent from, CUevent to), elapsed(ms, from, to))
ENTRY(cuEventElapsedTime_v2, LOCK, (float *ms, CUevent from, CUevent to), elapsed(ms, from, to))
