/* Stream capture and graph launches. */
#include "check.h"

static void begin(CUstream stream) { CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL)); }
static void follow(CUstream stream, CUstream earlier) { CHECK(cuStreamWaitEvent(stream, mark(earlier), 0)); }

TEST(branches_run_side_by_side_and_launches_of_one_graph_in_turn) {
  begin(gpu.a);
  spin(gpu.a, 1);
  follow(gpu.b, gpu.a);
  spin(gpu.b, 4);
  spin(gpu.a, 3);
  follow(gpu.a, gpu.b);
  spin(gpu.a, 2);
  CUgraphExec graph = finish_capture(gpu.a);
  CHECK(cuStreamQuery(gpu.a));
  CHECK(cuStreamQuery(gpu.b));

  sem_t *gate = hold_both();
  CUevent start = mark(gpu.a);
  CHECK(cuGraphLaunch(graph, gpu.a));
  CHECK(cuGraphLaunch(graph, gpu.b));
  CHECK(cuGraphExecDestroy(graph));
  CUevent first = mark(gpu.a), second = mark(gpu.b);
  sem_post(gate);
  EXPECT(ms_between(start, first), ==, 7);
  EXPECT(ms_between(start, second), ==, 14);
}

static CUresult end_after(CUresult got, CUresult want) {
  EXPECT(got, ==, want);
  return cuStreamEndCapture(gpu.blocking, &(CUgraph){0});
}

TEST(waiting_or_asking_breaks_a_capture) {
  begin(gpu.blocking);
  EXPECT(end_after(cuStreamQuery(gpu.blocking), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED), ==, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  begin(gpu.blocking);
  EXPECT(end_after(cuCtxSynchronize(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED), ==, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  begin(gpu.blocking);
  EXPECT(end_after(cuEventQuery(mark(gpu.blocking)), CUDA_ERROR_CAPTURED_EVENT), ==, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  begin(gpu.blocking);
  EXPECT(end_after(cuEventRecord(new_event(0), NULL), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT), ==, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  begin(gpu.blocking);
  EXPECT(end_after(cuStreamQuery(gpu.a), CUDA_SUCCESS), ==, CUDA_SUCCESS);
}

TEST(a_branch_must_be_joined) {
  CUstreamCaptureStatus status;
  begin(gpu.a);
  follow(gpu.b, gpu.a);
  spin(gpu.b, 1);
  CHECK(cuStreamIsCapturing(gpu.b, &status));
  EXPECT(status, ==, CU_STREAM_CAPTURE_STATUS_ACTIVE);
  EXPECT(cuStreamEndCapture(gpu.b, &(CUgraph){0}), ==, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  EXPECT(cuStreamEndCapture(gpu.a, &(CUgraph){0}), ==, CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
  CHECK(cuStreamIsCapturing(gpu.b, &status));
  EXPECT(status, ==, CU_STREAM_CAPTURE_STATUS_NONE);
}
