/* Stream capture: operations become graph nodes, and events fork and join streams. */
#include "entry.h"

static void node_set_add(struct node_set *set, uint32_t node) {
  for (size_t i = 0; i < set->count; i++)
    if (set->members[i] == node) return;
  set->members = grown(set->members, set->count, sizeof *set->members);
  set->members[set->count++] = node;
}

void capture_join(struct capture_point *point, const struct capture_point *other) {
  if (!point->graph) {
    point->graph = other->graph;
    point->graph->references++;
  }
  for (size_t i = 0; i < other->frontier.count; i++) node_set_add(&point->frontier, other->frontier.members[i]);
}

void capture_leave(struct capture_point *point) {
  if (point->graph) graph_release(point->graph);
  free(point->frontier.members);
  *point = (struct capture_point){0};
}

static void stop_capturing(struct stream *stream) {
  LIST_REMOVE(stream, capturing);
  capture_leave(&stream->capture);
}

static void stop_all_streams(struct graph *graph) {
  struct stream *stream = LIST_FIRST(&graph->origin->context->capturing);
  graph->origin = NULL;
  for (struct stream *next; stream; stream = next) {
    next = LIST_NEXT(stream, capturing);
    if (stream->capture.graph == graph) stop_capturing(stream);
  }
}

void capture_abandon(struct stream *stream) {
  struct graph *graph = stream->capture.graph;
  if (!graph) return;
  graph->references++;
  if (graph->origin == stream) stop_all_streams(graph);
  else stop_capturing(stream);
  graph_release(graph);
}

CUresult capture_add(struct stream *stream, const struct operation *operation) {
  struct graph *graph = stream->capture.graph;
  if (graph->invalidated) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  graph->nodes = grown(graph->nodes, graph->count, sizeof *graph->nodes);
  graph->nodes[graph->count] = (struct node){*operation, stream->capture.frontier};
  stream->capture.frontier = (struct node_set){0};
  node_set_add(&stream->capture.frontier, graph->count++);
  return CUDA_SUCCESS;
}

CUresult capture_follow(struct stream *stream, const struct capture_point *point) {
  struct stream *origin = point->graph->origin;
  if (!origin || origin->context != stream->context) return CUDA_ERROR_INVALID_VALUE;
  if (stream == stream->context->legacy) return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
  if (!stream->capture.graph) LIST_INSERT_HEAD(&stream->context->capturing, stream, capturing);
  else if (stream->capture.graph != point->graph) return CUDA_ERROR_STREAM_CAPTURE_MERGE;
  capture_join(&stream->capture, point);
  return CUDA_SUCCESS;
}

/* For calls that cannot be captured: they fail, and break the capture. */
CUresult capture_forbid(struct stream *stream) {
  if (stream == stream->context->legacy && capture_forbid_all(stream->context, true))
    return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
  if (!stream->capture.graph) return CUDA_SUCCESS;
  stream->capture.graph->invalidated = true;
  return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

CUresult capture_forbid_all(CUcontext context, bool blocking_only) {
  CUresult result = CUDA_SUCCESS;
  struct stream *stream;
  LIST_FOREACH(stream, &context->capturing, capturing)
    if (stream->blocking || !blocking_only) result = capture_forbid(stream);
  return result;
}

static __thread CUstreamCaptureMode thread_mode;

/* For calls that no thread may make during a capture in global mode, unless it has chosen another mode. */
CUresult capture_forbid_unsafe(void) {
  CUresult result = CUDA_SUCCESS;
  struct stream *stream;
  if (thread_mode != CU_STREAM_CAPTURE_MODE_GLOBAL || !current_context()) return result;
  LIST_FOREACH(stream, &current_context()->capturing, capturing)
    if (stream->capture.graph->is_global) result = capture_forbid(stream);
  return result;
}

static CUresult exchange_mode(CUstreamCaptureMode *mode) {
  if (!mode || *mode > CU_STREAM_CAPTURE_MODE_RELAXED) return CUDA_ERROR_INVALID_VALUE;
  CUstreamCaptureMode earlier = thread_mode;
  thread_mode = *mode;
  return GIVE(mode, earlier);
}

static CUresult begin(CUstream handle, bool per_thread, CUstreamCaptureMode mode) {
  RESOLVE_STREAM(stream, handle, per_thread);
  if (stream == stream->context->legacy) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  if (stream->capture.graph) return CUDA_ERROR_ILLEGAL_STATE;
  return capture_follow(stream, &(struct capture_point){.graph = NEW(struct graph, .origin = stream, .is_global = mode == CU_STREAM_CAPTURE_MODE_GLOBAL)});
}

static void mark_reached(bool *reached, const struct node_set *set) {
  for (size_t i = 0; i < set->count; i++) reached[set->members[i]] = true;
}

/* Reports whether every node leads to where the origin stream now is. */
static bool joined(const struct graph *graph) {
  bool *reached = allocated(calloc(graph->count + 1, sizeof *reached));
  mark_reached(reached, &graph->origin->capture.frontier);
  size_t left = graph->count;
  for (; left && reached[left - 1]; left--) mark_reached(reached, &graph->nodes[left - 1].after);
  free(reached);
  return left == 0;
}

static CUresult end(CUstream handle, bool per_thread, CUgraph *captured) {
  RESOLVE_STREAM(stream, handle, per_thread);
  struct graph *graph = stream->capture.graph;
  if (!captured) return CUDA_ERROR_INVALID_VALUE;
  if (!graph) return CUDA_ERROR_ILLEGAL_STATE;
  if (graph->origin != stream) return CUDA_ERROR_STREAM_CAPTURE_UNMATCHED;
  CUresult result = graph->invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
                    : joined(graph)    ? CUDA_SUCCESS
                                       : CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
  *captured = result ? NULL : graph_handle(graph);
  capture_abandon(stream);
  return result;
}

static CUresult describe(CUstream handle, bool per_thread, CUstreamCaptureStatus *status) {
  RESOLVE_STREAM(stream, handle, per_thread);
  const struct graph *graph = stream->capture.graph;
  if (!graph) return GIVE(status, CU_STREAM_CAPTURE_STATUS_NONE);
  return GIVE(status, graph->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE);
}

ENTRY_PTSZ(cuStreamBeginCapture_v2, (CUstream stream, CUstreamCaptureMode mode), begin(stream, per_thread, mode))
ENTRY(cuThreadExchangeStreamCaptureMode, INIT, (CUstreamCaptureMode *mode), exchange_mode(mode))
ENTRY_PTSZ(cuStreamEndCapture, (CUstream stream, CUgraph *graph), end(stream, per_thread, graph))
ENTRY_PTSZ(cuStreamIsCapturing, (CUstream stream, CUstreamCaptureStatus *status), describe(stream, per_thread, status))
