/* The simulated runtime. Each function reaches the driver through a private frame.
 * The driver's error codes serve as they are: those that matter here are the same. */
#include "loader.h"

static __thread cudaError_t last_error;

static inline cudaError_t remember(cudaError_t error) {
  if (error && error != cudaErrorNotReady) last_error = error;
  return error;
}

cudaError_t cudaGetLastError(void) {
  cudaError_t error = last_error;
  last_error = cudaSuccess;
  return error;
}

#define OBSERVED(expression)                                                        \
  ({                                                                                \
    const struct observer *observer = runtime.observer ? runtime.observer() : NULL; \
    if (observer) observer->runtime_began();                                        \
    cudaError_t result = (expression);                                              \
    if (observer) observer->runtime_ended(result);                                  \
    result;                                                                         \
  })

#define DEFINE(name, table, parameters, arguments, expression)                            \
  static __attribute__((noinline)) cudaError_t private_##name parameters PRIVATE_NAME(name); \
  static cudaError_t private_##name parameters {                                          \
    __attribute__((unused)) const struct driver *driver = &runtime.table;                 \
    return prepare() ?: OBSERVED(expression);                                             \
  }                                                                                       \
  cudaError_t name parameters { return remember(private_##name arguments); }

#define ENTRY(name, ...) DEFINE(name, legacy, __VA_ARGS__)
#define ENTRY_PTSZ(name, ...) ENTRY(name, __VA_ARGS__) DEFINE(name##_ptsz, per_thread, __VA_ARGS__)
#define ENTRY_PTDS(name, ...) ENTRY(name, __VA_ARGS__) DEFINE(name##_ptds, per_thread, __VA_ARGS__)

ENTRY(cudaGetDeviceCount, (int *count), (count), driver->cuDeviceGetCount(count))
ENTRY(cudaGetDevice, (int *device), (device), driver->cuCtxGetDevice(device, NULL))
ENTRY(cudaSetDevice, (int device), (device), use_primary_context(device))
ENTRY(cudaDeviceSynchronize, (void), (), driver->cuCtxSynchronize(NULL))

ENTRY(cudaLibraryLoadData,
      (cudaLibrary_t *library, const void *ptx, enum cudaJitOption *jit, void **jit_values, unsigned jit_count,
       enum cudaLibraryOption *options, void **values, unsigned count),
      (library, ptx, jit, jit_values, jit_count, options, values, count),
      driver->cuLibraryLoadData(library, ptx, (CUjit_option *)jit, jit_values, jit_count, (CUlibraryOption *)options, values, count))
ENTRY(cudaLibraryGetKernel, (cudaKernel_t *kernel, cudaLibrary_t library, const char *name), (kernel, library, name),
      driver->cuLibraryGetKernel(kernel, library, name))

#define LAUNCH_ENTRY(name, kernel_type, function, ...)                                                                  \
  ENTRY_PTSZ(name, (kernel_type kernel, SIM_RUNTIME_LAUNCH), (kernel, grid, block, arguments, shared_bytes, stream),    \
             driver->function((CUfunction)kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared_bytes, stream, \
                              __VA_ARGS__))
LAUNCH_ENTRY(cudaLaunchKernel, const void *, cuLaunchKernel, arguments, NULL)
LAUNCH_ENTRY(__cudaLaunchKernel, cudaKernel_t, cuLaunchKernel, arguments, NULL)
LAUNCH_ENTRY(cudaLaunchCooperativeKernel, const void *, cuLaunchCooperativeKernel, arguments)

#define DRIVER_CONFIG(c)                                                                                     \
  (&(CUlaunchConfig){c->gridDim.x, c->gridDim.y, c->gridDim.z, c->blockDim.x, c->blockDim.y, c->blockDim.z, \
                     c->dynamicSmemBytes, c->stream, c->attrs, c->numAttrs})
ENTRY_PTSZ(cudaLaunchKernelExC, (const cudaLaunchConfig_t *config, const void *kernel, void **arguments),
           (config, kernel, arguments),
           driver->cuLaunchKernelEx(config ? DRIVER_CONFIG(config) : NULL, (CUfunction)kernel, arguments, NULL))
ENTRY_PTSZ(cudaLaunchHostFunc, (cudaStream_t stream, CUhostFn function, void *data), (stream, function, data),
           driver->cuLaunchHostFunc(stream, function, data))

ENTRY(cudaStreamCreate, (cudaStream_t *stream), (stream), driver->cuStreamCreate(stream, 0))
ENTRY(cudaStreamCreateWithFlags, (cudaStream_t *stream, unsigned flags), (stream, flags), driver->cuStreamCreate(stream, flags))
ENTRY(cudaStreamDestroy, (cudaStream_t stream), (stream), driver->cuStreamDestroy(stream))
ENTRY_PTSZ(cudaStreamSynchronize, (cudaStream_t stream), (stream), driver->cuStreamSynchronize(stream))
ENTRY_PTSZ(cudaStreamQuery, (cudaStream_t stream), (stream), driver->cuStreamQuery(stream))
ENTRY_PTSZ(cudaStreamWaitEvent, (cudaStream_t stream, cudaEvent_t event, unsigned flags), (stream, event, flags),
           driver->cuStreamWaitEvent(stream, event, flags))

ENTRY(cudaEventCreate, (cudaEvent_t *event), (event), driver->cuEventCreate(event, 0))
ENTRY(cudaEventCreateWithFlags, (cudaEvent_t *event, unsigned flags), (event, flags), driver->cuEventCreate(event, flags))
ENTRY(cudaEventDestroy, (cudaEvent_t event), (event), driver->cuEventDestroy(event))
ENTRY_PTSZ(cudaEventRecord, (cudaEvent_t event, cudaStream_t stream), (event, stream), driver->cuEventRecord(event, stream))
ENTRY(cudaEventSynchronize, (cudaEvent_t event), (event), driver->cuEventSynchronize(event))
ENTRY(cudaEventQuery, (cudaEvent_t event), (event), driver->cuEventQuery(event))
ENTRY(cudaEventElapsedTime, (float *ms, cudaEvent_t from, cudaEvent_t to), (ms, from, to),
      driver->cuEventElapsedTime(ms, from, to))

ENTRY_PTSZ(cudaStreamBeginCapture, (cudaStream_t stream, enum cudaStreamCaptureMode mode), (stream, mode),
           driver->cuStreamBeginCapture(stream, mode))
ENTRY_PTSZ(cudaStreamEndCapture, (cudaStream_t stream, cudaGraph_t *graph), (stream, graph),
           driver->cuStreamEndCapture(stream, graph))
ENTRY(cudaGraphInstantiate, (cudaGraphExec_t *executable, cudaGraph_t graph, unsigned long long flags),
      (executable, graph, flags), driver->cuGraphInstantiateWithFlags(executable, graph, flags))
ENTRY(cudaGraphDestroy, (cudaGraph_t graph), (graph), driver->cuGraphDestroy(graph))
ENTRY(cudaGraphExecDestroy, (cudaGraphExec_t executable), (executable), driver->cuGraphExecDestroy(executable))
ENTRY_PTSZ(cudaGraphLaunch, (cudaGraphExec_t executable, cudaStream_t stream), (executable, stream),
           driver->cuGraphLaunch(executable, stream))

ENTRY(cudaMalloc, (void **address, size_t bytes), (address, bytes), driver->cuMemAlloc((CUdeviceptr *)address, bytes))
ENTRY(cudaFree, (void *address), (address), driver->cuMemFree((CUdeviceptr)address))
ENTRY(cudaMallocHost, (void **address, size_t bytes), (address, bytes), driver->cuMemHostAlloc(address, bytes, 0))
ENTRY(cudaFreeHost, (void *address), (address), driver->cuMemFreeHost(address))

#define COPY(Async, ...)                                                                                             \
  (kind == cudaMemcpyHostToDevice     ? driver->cuMemcpyHtoD##Async((CUdeviceptr)to, from, __VA_ARGS__)              \
   : kind == cudaMemcpyDeviceToHost   ? driver->cuMemcpyDtoH##Async(to, (CUdeviceptr)from, __VA_ARGS__)              \
   : kind == cudaMemcpyDeviceToDevice ? driver->cuMemcpyDtoD##Async((CUdeviceptr)to, (CUdeviceptr)from, __VA_ARGS__) \
   : kind <= cudaMemcpyDefault        ? driver->cuMemcpy##Async((CUdeviceptr)to, (CUdeviceptr)from, __VA_ARGS__)     \
                                      : cudaErrorInvalidMemcpyDirection)
ENTRY_PTDS(cudaMemcpy, (void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind), (to, from, bytes, kind),
           COPY(, bytes))
ENTRY_PTSZ(cudaMemcpyAsync, (void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind, cudaStream_t stream),
           (to, from, bytes, kind, stream), COPY(Async, bytes, stream))
ENTRY_PTDS(cudaMemset, (void *to, int value, size_t bytes), (to, value, bytes), driver->cuMemsetD8((CUdeviceptr)to, value, bytes))
ENTRY_PTSZ(cudaMemsetAsync, (void *to, int value, size_t bytes, cudaStream_t stream), (to, value, bytes, stream),
           driver->cuMemsetD8Async((CUdeviceptr)to, value, bytes, stream))
