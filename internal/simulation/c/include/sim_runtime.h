/* The runtime functions that the simulation has. There is no compiler support for
 * <<<>>>: load PTX with cudaLibraryLoadData, and launch what cudaLibraryGetKernel gives. */
#pragma once

#include <sim_runtime_types.h>

/* Declares a function and its twin for the per-thread default stream. */
#define SIM_RUNTIME_PTSZ(name, parameters) cudaError_t name parameters, name##_ptsz parameters
#define SIM_RUNTIME_PTDS(name, parameters) cudaError_t name parameters, name##_ptds parameters

cudaError_t cudaGetLastError(void);
cudaError_t cudaGetDeviceCount(int *count);
cudaError_t cudaGetDevice(int *device);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaDeviceSynchronize(void);

cudaError_t cudaLibraryLoadData(cudaLibrary_t *library, const void *ptx, enum cudaJitOption *jit, void **jit_values,
                                unsigned jit_count, enum cudaLibraryOption *options, void **values, unsigned count);
cudaError_t cudaLibraryGetKernel(cudaKernel_t *kernel, cudaLibrary_t library, const char *name);

#define SIM_RUNTIME_LAUNCH dim3 grid, dim3 block, void **arguments, size_t shared_bytes, cudaStream_t stream
SIM_RUNTIME_PTSZ(cudaLaunchKernel, (const void *kernel, SIM_RUNTIME_LAUNCH));
SIM_RUNTIME_PTSZ(__cudaLaunchKernel, (cudaKernel_t kernel, SIM_RUNTIME_LAUNCH));
SIM_RUNTIME_PTSZ(cudaLaunchCooperativeKernel, (const void *kernel, SIM_RUNTIME_LAUNCH));
SIM_RUNTIME_PTSZ(cudaLaunchKernelExC, (const cudaLaunchConfig_t *config, const void *kernel, void **arguments));
SIM_RUNTIME_PTSZ(cudaLaunchHostFunc, (cudaStream_t stream, CUhostFn function, void *data));

cudaError_t cudaStreamCreate(cudaStream_t *stream);
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
SIM_RUNTIME_PTSZ(cudaStreamSynchronize, (cudaStream_t stream));
SIM_RUNTIME_PTSZ(cudaStreamQuery, (cudaStream_t stream));
SIM_RUNTIME_PTSZ(cudaStreamWaitEvent, (cudaStream_t stream, cudaEvent_t event, unsigned flags));

cudaError_t cudaEventCreate(cudaEvent_t *event);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags);
cudaError_t cudaEventDestroy(cudaEvent_t event);
SIM_RUNTIME_PTSZ(cudaEventRecord, (cudaEvent_t event, cudaStream_t stream));
cudaError_t cudaEventSynchronize(cudaEvent_t event);
cudaError_t cudaEventQuery(cudaEvent_t event);
cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t from, cudaEvent_t to);

SIM_RUNTIME_PTSZ(cudaStreamBeginCapture, (cudaStream_t stream, enum cudaStreamCaptureMode mode));
SIM_RUNTIME_PTSZ(cudaStreamEndCapture, (cudaStream_t stream, cudaGraph_t *graph));
cudaError_t cudaGraphInstantiate(cudaGraphExec_t *executable, cudaGraph_t graph, unsigned long long flags);
cudaError_t cudaGraphDestroy(cudaGraph_t graph);
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable);
SIM_RUNTIME_PTSZ(cudaGraphLaunch, (cudaGraphExec_t executable, cudaStream_t stream));

cudaError_t cudaMalloc(void **address, size_t bytes);
cudaError_t cudaFree(void *address);
cudaError_t cudaMallocHost(void **address, size_t bytes);
cudaError_t cudaFreeHost(void *address);
SIM_RUNTIME_PTDS(cudaMemcpy, (void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind));
SIM_RUNTIME_PTSZ(cudaMemcpyAsync, (void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind, cudaStream_t stream));
SIM_RUNTIME_PTDS(cudaMemset, (void *to, int value, size_t bytes));
SIM_RUNTIME_PTSZ(cudaMemsetAsync, (void *to, int value, size_t bytes, cudaStream_t stream));
