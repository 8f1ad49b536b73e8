/* Finding the driver as the real runtime does: one dlsym, and the rest through cuGetProcAddress. */
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <sim_cuda.h>
#include <sim_runtime.h>
#include <stdbool.h>

#include "../shared/observer.h"

/* The base name of each function, and the suffix of the variant that CUDA 13.0 selects. */
#define DRIVER_FUNCTIONS(F)                                                                                          \
  F(cuInit, ) F(cuDeviceGetCount, ) F(cuDevicePrimaryCtxRetain, ) F(cuCtxGetCurrent, ) F(cuCtxSetCurrent, )          \
  F(cuCtxGetDevice, _v2) F(cuCtxSynchronize, _v2) F(cuLibraryLoadData, ) F(cuLibraryGetKernel, ) F(cuLaunchKernel, ) \
  F(cuLaunchKernelEx, ) F(cuLaunchCooperativeKernel, ) F(cuLaunchHostFunc, ) F(cuStreamCreate, )                     \
  F(cuStreamDestroy, _v2) F(cuStreamSynchronize, ) F(cuStreamQuery, ) F(cuStreamWaitEvent, ) F(cuEventCreate, )      \
  F(cuEventDestroy, _v2) F(cuEventRecord, ) F(cuEventSynchronize, ) F(cuEventQuery, ) F(cuEventElapsedTime, _v2)     \
  F(cuStreamBeginCapture, _v2) F(cuStreamEndCapture, ) F(cuGraphInstantiateWithFlags, ) F(cuGraphDestroy, )          \
  F(cuGraphExecDestroy, ) F(cuGraphLaunch, ) F(cuMemAlloc, _v2) F(cuMemFree, _v2) F(cuMemHostAlloc, )                \
  F(cuMemFreeHost, ) F(cuMemcpy, ) F(cuMemcpyHtoD, _v2) F(cuMemcpyDtoH, _v2) F(cuMemcpyDtoD, _v2) F(cuMemcpyAsync, ) \
  F(cuMemcpyHtoDAsync, _v2) F(cuMemcpyDtoHAsync, _v2) F(cuMemcpyDtoDAsync, _v2) F(cuMemsetD8, _v2) F(cuMemsetD8Async, )

struct driver {
#define FIELD(base, suffix) __typeof__(base##suffix) *base;
  DRIVER_FUNCTIONS(FIELD)
};

static struct {
  pthread_once_t once;
  cudaError_t load_error;
  struct driver legacy, per_thread;
  __typeof__(gpublame_sim_observer) *observer; /* NULL on a real driver */
} runtime = {.once = PTHREAD_ONCE_INIT, .load_error = cudaErrorInsufficientDriver};

enum { RUNTIME_VERSION = 13000 };

/* The real static runtime hides its private functions behind names of this form. */
#define PRIVATE_NAME(name) __asm__("libcudart_static_" #name)
#define FRAMELESS static inline __attribute__((always_inline))

FRAMELESS bool resolve(struct driver *driver, __typeof__(cuGetProcAddress_v2) *look_up, uint64_t flags) {
#define LOOK_UP(base, suffix) \
  if (look_up(#base, (void **)&driver->base, RUNTIME_VERSION, flags, NULL) || !driver->base) return false;
  DRIVER_FUNCTIONS(LOOK_UP)
  return true;
}

static void load_driver(void) PRIVATE_NAME(load_driver);
static void load_driver(void) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW);
  __typeof__(cuGetProcAddress_v2) *look_up = library ? dlsym(library, "cuGetProcAddress_v2") : NULL;
  if (!look_up || look_up("cuGetProcAddress", (void **)&look_up, RUNTIME_VERSION, 0, NULL) || !look_up) return;
  runtime.observer = dlsym(library, "gpublame_sim_observer");
  if (resolve(&runtime.legacy, look_up, 0) &&
      resolve(&runtime.per_thread, look_up, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM))
    runtime.load_error = runtime.legacy.cuInit(0);
}

FRAMELESS cudaError_t use_primary_context(int device) {
  CUcontext context;
  return runtime.legacy.cuDevicePrimaryCtxRetain(&context, device) ?: runtime.legacy.cuCtxSetCurrent(context);
}

/* Loads the driver, and gives a thread that has no context that of device 0. */
FRAMELESS cudaError_t prepare(void) {
  pthread_once(&runtime.once, load_driver);
  CUcontext context;
  return runtime.load_error ?: runtime.legacy.cuCtxGetCurrent(&context) ?: context ? cudaSuccess : use_primary_context(0);
}
