/* Which calls wait for which streams. */
#include "check.h"

enum { BIG = 4 << 20 };
enum { NEVER = 0, OWN = 1, BLOCKING = 2, UNRELATED = 4, ALL = 7 };

static char pageable[BIG];

/* Prepares a context of its own, so that endless kernels from earlier cases are not in the way. */
static void set_up_context(void) {
  CHECK(cuCtxCreate_v4(&gpu.context, NULL, 0, 0));
  gpu.spin = find_kernel(load_module(PTX), "spin");
  gpu.a = new_stream(CU_STREAM_NON_BLOCKING);
  gpu.b = new_stream(CU_STREAM_NON_BLOCKING);
  gpu.blocking = new_stream(0);
}

/* Runs a call beside a kernel on each kind of stream. Its own stream is gpu.a. */
#define WAITS(name, streams, preparation, call)                                     \
  TEST(name##_waits_for_##streams) {                                                \
    for (int busy = OWN; busy < ALL; busy *= 2) {                                   \
      set_up_context();                                                             \
      __attribute__((unused)) CUdeviceptr device = device_memory(2 * BIG), address; \
      __attribute__((unused)) void *pinned = pinned_memory(BIG);                    \
      __attribute__((unused)) CUarray array;                                        \
      CHECK(preparation);                                                           \
      CUstream stream = busy == OWN ? gpu.a : busy == BLOCKING ? gpu.blocking : gpu.b; \
      spin(stream, streams & busy ? 30 : FOREVER);                                  \
      CHECK(call);                                                                  \
      EXPECT(cuStreamQuery(stream), ==, streams & busy ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY); \
    }                                                                               \
  }

WAITS(context_sync, ALL, 0, cuCtxSynchronize())
WAITS(free, ALL, 0, cuMemFree_v2(device))
WAITS(free_host, ALL, 0, cuMemFreeHost(pinned))
WAITS(unregister, ALL, cuMemHostRegister_v2(pageable, BIG, 0), cuMemHostUnregister(pageable))
WAITS(free_array, ALL, cuArrayCreate_v2(&array, &(CUDA_ARRAY_DESCRIPTOR){64, 64, CU_AD_FORMAT_FLOAT, 1}), cuArrayDestroy(array))
WAITS(set_limit, ALL, 0, cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 2048))
WAITS(module_load, ALL, 0, cuModuleLoadData(&(CUmodule){0}, PTX))

WAITS(legacy_sync, BLOCKING, 0, cuStreamSynchronize(NULL))
WAITS(download, BLOCKING, 0, cuMemcpyDtoH_v2(pageable, device, 4))
WAITS(small_upload, BLOCKING, 0, cuMemcpyHtoD_v2(device, pageable, 4))
WAITS(pinned_upload, BLOCKING, 0, cuMemcpy(device, (CUdeviceptr)pinned, 4))

WAITS(stream_sync, OWN, 0, cuStreamSynchronize(gpu.a))
WAITS(async_pageable_download, OWN, 0, cuMemcpyDtoHAsync_v2(pageable, device, 4, gpu.a))
WAITS(async_pageable_upload_of_4mb, OWN, 0, cuMemcpyHtoDAsync_v2(device, pageable, BIG, gpu.a))

WAITS(async_pageable_upload_of_2mb, NEVER, 0, cuMemcpyHtoDAsync_v2(device, pageable, BIG / 2, gpu.a))
WAITS(async_pinned_download, NEVER, 0, cuMemcpyAsync((CUdeviceptr)pinned, device, BIG, gpu.a))
WAITS(per_thread_download, NEVER, 0, cuMemcpyDtoH_v2_ptds(pageable, device, 4))
WAITS(device_copy, NEVER, 0, cuMemcpyDtoD_v2(device + BIG, device, BIG))
WAITS(memset, NEVER, 0, cuMemsetD8_v2(device, 0, BIG))
WAITS(allocation, NEVER, 0, cuMemAlloc_v2(&address, BIG))
WAITS(pinning, NEVER, 0, cuMemHostAlloc(&pinned, BIG, 0))
WAITS(free_of_null, NEVER, 0, cuMemFree_v2(0))
WAITS(free_async, NEVER, cuMemAllocAsync(&address, BIG, gpu.a), cuMemFreeAsync(address, gpu.a))
WAITS(free_of_pooled_memory, NEVER, cuMemAllocAsync(&address, BIG, gpu.a), cuMemFree_v2(address))
WAITS(stream_destroy, NEVER, 0, cuStreamDestroy_v2(new_stream(0)))
