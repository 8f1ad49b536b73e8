/* The driver functions that the simulation has, under their exported names. A
 * program built with this header runs on whichever libcuda.so.1 the loader finds. */
#pragma once

#include <sim_cuda_types.h>

/* Declares a function and its twin for the per-thread default stream. */
#define SIM_PTSZ(name, parameters) CUresult name parameters, name##_ptsz parameters
#define SIM_PTDS(name, parameters) CUresult name parameters, name##_ptds parameters

#pragma GCC visibility push(default)

CUresult cuInit(unsigned flags);
CUresult cuDriverGetVersion(int *version);
CUresult cuProfilerStart(void);
CUresult cuProfilerStop(void);
CUresult cuGetProcAddress(const char *name, void **address, int version, uint64_t flags);
CUresult cuGetProcAddress_v2(const char *name, void **address, int version, uint64_t flags,
                             CUdriverProcAddressQueryResult *outcome);

/* In no CUDA header and in no real driver: stands for a function newer than our tables. */
CUresult cuSimulatedAdd(int a, int b, int *sum);

CUresult cuDeviceGetCount(int *count);
CUresult cuDeviceGet(CUdevice *device, int ordinal);
CUresult cuDeviceGetName(char *name, int size, CUdevice device);
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device);
CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device);
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device);

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device);
CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device);
CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active);
CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device);
CUresult cuCtxCreate_v3(CUcontext *context, CUexecAffinityParam *affinities, int count, unsigned flags,
                        CUdevice device);
CUresult cuCtxCreate_v4(CUcontext *context, CUctxCreateParams *options, unsigned flags, CUdevice device);
CUresult cuCtxDestroy_v2(CUcontext context);
CUresult cuCtxPushCurrent_v2(CUcontext context);
CUresult cuCtxPopCurrent_v2(CUcontext *context);
CUresult cuCtxSetCurrent(CUcontext context);
CUresult cuCtxGetCurrent(CUcontext *context);
CUresult cuCtxGetId(CUcontext context, unsigned long long *id);
CUresult cuCtxGetDevice(CUdevice *device);
CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext context);
CUresult cuCtxSynchronize(void);
CUresult cuCtxSynchronize_v2(CUcontext context);
CUresult cuCtxSetLimit(CUlimit limit, size_t value);

CUresult cuStreamCreate(CUstream *stream, unsigned flags);
CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority);
CUresult cuStreamDestroy_v2(CUstream stream);
SIM_PTSZ(cuStreamSynchronize, (CUstream stream));
SIM_PTSZ(cuStreamQuery, (CUstream stream));
SIM_PTSZ(cuStreamWaitEvent, (CUstream stream, CUevent event, unsigned flags));

CUresult cuEventCreate(CUevent *event, unsigned flags);
CUresult cuEventDestroy_v2(CUevent event);
SIM_PTSZ(cuEventRecord, (CUevent event, CUstream stream));
CUresult cuEventSynchronize(CUevent event);
CUresult cuEventQuery(CUevent event);
CUresult cuEventElapsedTime(float *ms, CUevent from, CUevent to);
CUresult cuEventElapsedTime_v2(float *ms, CUevent from, CUevent to);

CUresult cuModuleLoad(CUmodule *module, const char *path);
CUresult cuModuleLoadData(CUmodule *module, const void *ptx);
CUresult cuModuleUnload(CUmodule module);
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name);
CUresult cuFuncGetName(const char **name, CUfunction function);
CUresult cuLibraryLoadData(CUlibrary *library, const void *ptx, CUjit_option *jit, void **jit_values,
                           unsigned jit_count, CUlibraryOption *options, void **values, unsigned count);
CUresult cuLibraryUnload(CUlibrary library);
CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name);
CUresult cuKernelGetName(const char **name, CUkernel kernel);

#define SIM_LAUNCH                                                                                       \
  CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y, \
      unsigned block_z, unsigned shared_bytes, CUstream stream, void **arguments
SIM_PTSZ(cuLaunchKernel, (SIM_LAUNCH, void **extra));
SIM_PTSZ(cuLaunchCooperativeKernel, (SIM_LAUNCH));
SIM_PTSZ(cuLaunchKernelEx, (const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra));
SIM_PTSZ(cuLaunchHostFunc, (CUstream stream, CUhostFn function, void *data));

SIM_PTSZ(cuStreamBeginCapture_v2, (CUstream stream, CUstreamCaptureMode mode));
SIM_PTSZ(cuStreamEndCapture, (CUstream stream, CUgraph *graph));
SIM_PTSZ(cuStreamGetCtx, (CUstream stream, CUcontext *context));
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode);
SIM_PTSZ(cuStreamIsCapturing, (CUstream stream, CUstreamCaptureStatus *status));
CUresult cuGraphCreate(CUgraph *graph, unsigned flags);
CUresult cuGraphAddKernelNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                                 const CUDA_KERNEL_NODE_PARAMS *launch);
CUresult cuGraphClone(CUgraph *clone, CUgraph graph);
CUresult cuGraphDestroy(CUgraph graph);
CUresult cuGraphInstantiate_v2(CUgraphExec *executable, CUgraph graph, CUgraphNode *culprit, char *log, size_t size);
CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long flags);
CUresult cuGraphExecDestroy(CUgraphExec executable);
SIM_PTSZ(cuGraphLaunch, (CUgraphExec executable, CUstream stream));

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes);
CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags);
CUresult cuMemFree_v2(CUdeviceptr address);
SIM_PTSZ(cuMemAllocAsync, (CUdeviceptr *address, size_t bytes, CUstream stream));
SIM_PTSZ(cuMemFreeAsync, (CUdeviceptr address, CUstream stream));
CUresult cuMemAllocHost_v2(void **address, size_t bytes);
CUresult cuMemHostAlloc(void **address, size_t bytes, unsigned flags);
CUresult cuMemFreeHost(void *address);
CUresult cuMemHostRegister_v2(void *address, size_t bytes, unsigned flags);
CUresult cuMemHostUnregister(void *address);
CUresult cuArrayCreate_v2(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *shape);
CUresult cuArrayDestroy(CUarray array);
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values, CUdeviceptr address);

CUresult cuMemGetAllocationGranularity(size_t *bytes, const CUmemAllocationProp *properties, CUmemAllocationGranularity_flags option);
CUresult cuMemAddressReserve(CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags);
CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes);
CUresult cuMemCreate(CUmemGenericAllocationHandle *memory, size_t bytes, const CUmemAllocationProp *properties,
                     unsigned long long flags);
CUresult cuMemRelease(CUmemGenericAllocationHandle memory);
CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle memory,
                  unsigned long long flags);
CUresult cuMemUnmap(CUdeviceptr address, size_t bytes);
CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access, size_t count);

SIM_PTDS(cuMemcpy, (CUdeviceptr to, CUdeviceptr from, size_t bytes));
SIM_PTDS(cuMemcpyHtoD_v2, (CUdeviceptr to, const void *from, size_t bytes));
SIM_PTDS(cuMemcpyDtoH_v2, (void *to, CUdeviceptr from, size_t bytes));
SIM_PTDS(cuMemcpyDtoD_v2, (CUdeviceptr to, CUdeviceptr from, size_t bytes));
SIM_PTDS(cuMemcpy2D_v2, (const CUDA_MEMCPY2D *copy));
SIM_PTDS(cuMemcpy3D_v2, (const CUDA_MEMCPY3D *copy));
SIM_PTSZ(cuMemcpyAsync, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream));
SIM_PTSZ(cuMemcpyHtoDAsync_v2, (CUdeviceptr to, const void *from, size_t bytes, CUstream stream));
SIM_PTSZ(cuMemcpyDtoHAsync_v2, (void *to, CUdeviceptr from, size_t bytes, CUstream stream));
SIM_PTSZ(cuMemcpyDtoDAsync_v2, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream));
SIM_PTSZ(cuMemcpy2DAsync_v2, (const CUDA_MEMCPY2D *copy, CUstream stream));
SIM_PTSZ(cuMemcpy3DAsync_v2, (const CUDA_MEMCPY3D *copy, CUstream stream));

#define SIM_PEER_COPY CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t bytes
SIM_PTDS(cuMemcpyPeer, (SIM_PEER_COPY));
SIM_PTSZ(cuMemcpyPeerAsync, (SIM_PEER_COPY, CUstream stream));

#define SIM_BATCH_COPY                                                                         \
  CUdeviceptr *to, CUdeviceptr *from, size_t *bytes, size_t count, CUmemcpyAttributes *attributes, \
      size_t *attribute_starts, size_t attribute_count
SIM_PTSZ(cuMemcpyBatchAsync, (SIM_BATCH_COPY, size_t *failed, CUstream stream));
SIM_PTSZ(cuMemcpyBatchAsync_v2, (SIM_BATCH_COPY, CUstream stream));

/* cuMemsetD8_v2, cuMemsetD8Async, cuMemsetD2D8_v2, cuMemsetD2D8Async, and the wider ones. */
#define SIM_MEMSETS(bits)                                                                                        \
  SIM_PTDS(cuMemsetD##bits##_v2, (CUdeviceptr to, uint##bits##_t value, size_t count));                          \
  SIM_PTSZ(cuMemsetD##bits##Async, (CUdeviceptr to, uint##bits##_t value, size_t count, CUstream stream));       \
  SIM_PTDS(cuMemsetD2D##bits##_v2, (CUdeviceptr to, size_t pitch, uint##bits##_t value, size_t count, size_t rows)); \
  SIM_PTSZ(cuMemsetD2D##bits##Async,                                                                             \
           (CUdeviceptr to, size_t pitch, uint##bits##_t value, size_t count, size_t rows, CUstream stream))
SIM_MEMSETS(8);
SIM_MEMSETS(16);
SIM_MEMSETS(32);

#pragma GCC visibility pop
