/* Host functions run one at a time on a thread of the driver's. */
#include "entry.h"

static void *run_host_functions(void *unused UNUSED) {
  pthread_mutex_lock(&driver.lock);
  for (;;) {
    struct work *work = driver.host.ready;
    if (!work || now_ns() < work->start) {
      cond_wait_until(&driver.host.arrived, &driver.lock, work ? work->start : NOT_KNOWN);
      continue;
    }
    driver.host.ready = work->next_ready;
    pthread_mutex_unlock(&driver.lock);
    work->operation.host.function(work->operation.host.data);
    pthread_mutex_lock(&driver.lock);
    work_finish(work, now_ns());
  }
  return NULL;
}

void host_function_ready(struct work *work) {
  struct work **place = &driver.host.ready;
  while (*place && (*place)->start <= work->start) place = &(*place)->next_ready;
  work->next_ready = *place;
  *place = work_retain(work);
  pthread_cond_signal(&driver.host.arrived);
}

static CUresult launch_host_function(CUstream handle, bool per_thread, CUhostFn function, void *data) {
  RESOLVE_STREAM(stream, handle, per_thread);
  if (!function) return CUDA_ERROR_INVALID_VALUE;
  if (!driver.host.started) {
    monotonic_cond_init(&driver.host.arrived);
    driver.host.started = start_thread(run_host_functions, "cuda-EvtHandlr");
    if (!driver.host.started) return CUDA_ERROR_OPERATING_SYSTEM;
  }
  return stream_submit(stream, &(struct operation){HOST_FUNCTION, .host = {function, data}});
}

ENTRY_PTSZ(cuLaunchHostFunc, (CUstream stream, CUhostFn function, void *data),
           launch_host_function(stream, per_thread, function, data))
