/* Contexts, and each thread's stack of current ones. */
#include "entry.h"

__thread struct thread thread;

void thread_exited(void *unused UNUSED) {
  /* In a forked child the lock may belong to a thread that is gone. */
  if (driver.phase == FORKED) return;
  pthread_mutex_lock(&driver.lock);
  for (struct stream *stream = thread.streams, *next; stream; stream = next) {
    next = stream->next_of_thread;
    stream_destroy(stream);
  }
  pthread_mutex_unlock(&driver.lock);
  free(thread.contexts);
  thread = (struct thread){0};
}

CUresult context_await(CUcontext context) {
  TRY(check_context(context));
  TRY(capture_forbid_all(context, false));
  int64_t now = now_ns();
  struct work *idle = work_new_mark(now);
  context_order(idle, context, false, now);
  work_commit(idle, NULL);
  return work_await(idle);
}

CUresult context_await_holding(CUcontext context) {
  TRY(check_context(context));
  context->holders++;
  CUresult result = context_await(context);
  context->holders--;
  pthread_cond_broadcast(&driver.progress);
  return result;
}

static CUcontext context_new(CUdevice device) {
  CUcontext context = NEW(struct CUctx_st, .device = device, .id = ++driver.last_context_id);
  context->legacy = stream_new(context, true);
  return context;
}

static CUresult push(CUcontext context) {
  if (!context) return CUDA_ERROR_INVALID_VALUE;
  pthread_setspecific(driver.thread_exit, &thread);
  thread.contexts = grown(thread.contexts, thread.depth, sizeof *thread.contexts);
  thread.contexts[thread.depth++] = context;
  return CUDA_SUCCESS;
}

static CUresult pop(CUcontext *popped) {
  if (!thread.depth) return CUDA_ERROR_INVALID_CONTEXT;
  if (popped) *popped = current_context();
  thread.depth--;
  return CUDA_SUCCESS;
}

static CUresult set_current(CUcontext context) {
  pop(NULL);
  return context ? push(context) : CUDA_SUCCESS;
}

static CUresult create(CUcontext *context, CUdevice device) {
  TRY(check_device(device));
  TRY(GIVE(context, context_new(device)));
  (*context)->retained = 1;
  return push(*context);
}

static CUresult release(CUcontext context) {
  if (check_context(context)) return CUDA_ERROR_INVALID_CONTEXT;
  if (context->retained == 1) TRY(context_await(context));
  context->retained--;
  return CUDA_SUCCESS;
}

static CUresult destroy(CUcontext context) {
  if (context && context == driver.devices[context->device].primary) return CUDA_ERROR_INVALID_CONTEXT;
  TRY(release(context));
  return context == current_context() ? pop(NULL) : CUDA_SUCCESS;
}

static CUresult retain_primary(CUcontext *context, CUdevice device) {
  TRY(check_device(device));
  CUcontext *primary = &driver.devices[device].primary;
  if (!*primary) *primary = context_new(device);
  /* It keeps its handle, but comes back as a new context. */
  else if (!(*primary)->retained) (*primary)->id = ++driver.last_context_id;
  TRY(GIVE(context, *primary));
  (*primary)->retained++;
  return CUDA_SUCCESS;
}

static CUresult primary_state(CUdevice device, unsigned *flags, int *active) {
  TRY(check_device(device));
  TRY(GIVE(flags, 0));
  return GIVE(active, check_context(driver.devices[device].primary) == CUDA_SUCCESS);
}

static CUresult device_of(CUcontext context, CUdevice *device) {
  TRY(check_context(context));
  return GIVE(device, context->device);
}

static CUresult id_of(CUcontext context, unsigned long long *id) {
  TRY(check_context(context));
  return GIVE(id, context->id);
}

ENTRY(cuDevicePrimaryCtxRetain, LOCK, (CUcontext *context, CUdevice device), retain_primary(context, device))
ENTRY(cuDevicePrimaryCtxRelease_v2, LOCK, (CUdevice device), check_device(device) ?: release(driver.devices[device].primary))
ENTRY(cuDevicePrimaryCtxGetState, LOCK, (CUdevice device, unsigned *flags, int *active), primary_state(device, flags, active))
ENTRY(cuCtxCreate_v2, LOCK, (CUcontext *context, unsigned flags UNUSED, CUdevice device), create(context, device))
ENTRY(cuCtxCreate_v3, LOCK,
      (CUcontext *context, CUexecAffinityParam *affinities UNUSED, int count UNUSED, unsigned flags UNUSED, CUdevice device),
      create(context, device))
ENTRY(cuCtxCreate_v4, LOCK, (CUcontext *context, CUctxCreateParams *options UNUSED, unsigned flags UNUSED, CUdevice device),
      create(context, device))
ENTRY(cuCtxDestroy_v2, LOCK, (CUcontext context), destroy(context))
ENTRY(cuCtxPushCurrent_v2, INIT, (CUcontext context), push(context))
ENTRY(cuCtxPopCurrent_v2, INIT, (CUcontext *context), pop(context))
ENTRY(cuCtxSetCurrent, INIT, (CUcontext context), set_current(context))
ENTRY(cuCtxGetCurrent, INIT, (CUcontext *context), GIVE(context, current_context()))
ENTRY(cuCtxGetId, INIT, (CUcontext context, unsigned long long *id), id_of(context ?: current_context(), id))
ENTRY(cuCtxGetDevice, INIT, (CUdevice *device), device_of(current_context(), device))
ENTRY(cuCtxGetDevice_v2, INIT, (CUdevice *device, CUcontext context), device_of(context ?: current_context(), device))
ENTRY(cuCtxSynchronize, LOCK, (void), context_await(current_context()))
ENTRY(cuCtxSynchronize_v2, LOCK, (CUcontext context), context_await(context ?: current_context()))
ENTRY(cuCtxSetLimit, LOCK, (CUlimit limit UNUSED, size_t value UNUSED), context_await_holding(current_context()))
