/* What the example programs share: kernels that last as long as they are told, and a clock. */
#pragma once

#include <sim_cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* PTX text is SIM_PTX_HEADER and then any number of SIM_PTX_KERNEL("name"). Each
 * kernel takes one u64 and runs for that many nanoseconds. */
#define SIM_PTX_HEADER ".version 6.0\n.target sm_50\n.address_size 64\n"
#define SIM_PTX_KERNEL(name)                          \
  ".visible .entry " name "(.param .u64 duration) {\n" \
  "  .reg .u64 %deadline, %now;\n"                    \
  "  .reg .pred %early;\n"                            \
  "  ld.param.u64 %deadline, [duration];\n"           \
  "  mov.u64 %now, %globaltimer;\n"                   \
  "  add.u64 %deadline, %deadline, %now;\n"           \
  "again:\n"                                          \
  "  mov.u64 %now, %globaltimer;\n"                   \
  "  setp.lt.u64 %early, %now, %deadline;\n"          \
  "  @%early bra again;\n"                            \
  "  ret;\n"                                          \
  "}\n"

/* A function that keeps its own frame and name at every optimisation level. */
#if __has_attribute(noipa)
#define SITE static __attribute__((noipa))
#else
#define SITE static __attribute__((noinline))
#endif

#define CHECK(call)                                                                    \
  do {                                                                                 \
    int failure = (call);                                                              \
    if (failure) {                                                                     \
      fprintf(stderr, "%s:%d: %s: CUDA error %d\n", __FILE__, __LINE__, #call, failure); \
      exit(1);                                                                         \
    }                                                                                  \
  } while (0)

/* A macro, so that the driver's caller is the function that uses it. */
#define LAUNCH(function, blocks, threads, stream, ms) \
  CHECK(cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, (void *[]){&(uint64_t){(ms) * 1e6}}, NULL))

static inline double now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

/* Keeps the processor busy in the function that uses it. */
#define COMPUTE(ms)                                           \
  for (double deadline = now_ms() + (ms); now_ms() < deadline;) \
    for (volatile int spin = 0; spin < 500; spin++)

/* Starts the driver, and makes the primary context of a device current. */
static inline CUcontext use_device(int ordinal) {
  CUdevice device;
  CUcontext context;
  CHECK(cuInit(0));
  CHECK(cuDeviceGet(&device, ordinal));
  CHECK(cuDevicePrimaryCtxRetain(&context, device));
  CHECK(cuCtxSetCurrent(context));
  return context;
}

static inline CUmodule load_module(const char *ptx) {
  CUmodule module;
  CHECK(cuModuleLoadData(&module, ptx));
  return module;
}

static inline CUfunction find_kernel(CUmodule module, const char *name) {
  CUfunction function;
  CHECK(cuModuleGetFunction(&function, module, name));
  return function;
}

static inline CUstream new_stream(unsigned flags) {
  CUstream stream;
  CHECK(cuStreamCreate(&stream, flags));
  return stream;
}

static inline CUevent new_event(unsigned flags) {
  CUevent event;
  CHECK(cuEventCreate(&event, flags));
  return event;
}

static inline CUdeviceptr device_memory(size_t bytes) {
  CUdeviceptr address;
  CHECK(cuMemAlloc_v2(&address, bytes));
  return address;
}

static inline void *pinned_memory(size_t bytes) {
  void *address;
  CHECK(cuMemHostAlloc(&address, bytes, 0));
  return address;
}

/* Ends the capture that began on a stream, and makes its graph ready to launch. */
static inline CUgraphExec finish_capture(CUstream stream) {
  CUgraph graph;
  CUgraphExec executable;
  CHECK(cuStreamEndCapture(stream, &graph));
  CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
  CHECK(cuGraphDestroy(graph));
  return executable;
}
