/* Driver calls of every role. */
#include "cases.h"

enum { SIZE = 1 << 16 };
static void *one_ms[] = {&(uint64_t){1000000}};

CASE(linked) {
  start_gpu();
  for (int round = 0; round < 5; round++) {
    LAUNCH(gpu.heavy, 1, 32, NULL, 8);
    CHECK(cuStreamSynchronize(NULL));
  }
}

CASE(launches) {
  start_gpu();
  CUlaunchConfig config = {1, 1, 1, 1, 1, 1, .hStream = new_stream(0)};
  CHECK(cuLaunchKernel_ptsz(gpu.heavy, 1, 1, 1, 1, 1, 1, 0, NULL, one_ms, NULL));
  CHECK(cuLaunchKernelEx(&config, gpu.heavy, one_ms, NULL));
  CHECK(cuLaunchKernelEx_ptsz(&config, gpu.heavy, one_ms, NULL));
  CHECK(cuLaunchCooperativeKernel(gpu.heavy, 1, 1, 1, 1, 1, 1, 0, NULL, one_ms));
  CHECK(cuStreamBeginCapture_v2(config.hStream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  CHECK(cuLaunchKernelEx(&config, gpu.light, one_ms, NULL));
  CHECK(cuGraphLaunch(finish_capture(config.hStream), NULL));
  EXPECT(cuLaunchKernel(gpu.heavy, 0, 0, 0, 0, 0, 0, 0, NULL, one_ms, NULL) != CUDA_SUCCESS);
  EXPECT(cuLaunchKernelEx(NULL, gpu.heavy, one_ms, NULL) != CUDA_SUCCESS);
  CHECK(cuCtxSynchronize());
}

CASE(copies) {
  start_gpu();
  static char pageable[SIZE];
  CUdeviceptr a = device_memory(SIZE), b = device_memory(SIZE);
  char *pinned = pinned_memory(SIZE);
  CUDA_MEMCPY2D plane = {.srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = a, .srcPitch = 64,
                         .dstMemoryType = CU_MEMORYTYPE_HOST, .dstHost = pageable, .dstPitch = 64, .WidthInBytes = 10, .Height = 7};
  CUDA_MEMCPY3D box = {.srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = a, .srcPitch = 64, .srcHeight = 8,
                       .dstMemoryType = CU_MEMORYTYPE_HOST, .dstHost = pinned, .dstPitch = 64, .dstHeight = 8,
                       .WidthInBytes = 10, .Height = 7, .Depth = 3};
  CHECK(cuMemcpy(a, (CUdeviceptr)pageable, 11));
  CHECK(cuMemcpyHtoD_v2_ptds(a, pinned, 12));
  CHECK(cuMemcpyDtoH_v2(pinned, a, 13));
  CHECK(cuMemcpyDtoD_v2(b, a, 14));
  CHECK(cuMemcpy2D_v2(&plane));
  CHECK(cuMemcpy3D_v2(&box));
  CHECK(cuMemcpyAsync((CUdeviceptr)pageable, a, 15, NULL));
  CHECK(cuMemcpyHtoDAsync_v2(a, pageable, 16, NULL));
  CHECK(cuMemcpy2DAsync_v2(&plane, NULL));
  CHECK(cuMemcpy3DAsync_v2(&box, NULL));
  CHECK(cuMemcpyPeerAsync(b, gpu.context, a, gpu.context, 17, NULL));
  CUmemcpyAttributes attributes = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
  CHECK(cuMemcpyBatchAsync_v2((CUdeviceptr[]){a, b}, (CUdeviceptr[]){(CUdeviceptr)pinned, (CUdeviceptr)pinned},
                              (size_t[]){100, 200}, 2, &attributes, (size_t[]){0}, 1, new_stream(0)));
  CHECK(cuMemsetD2D16Async(a, 64, 0, 4, 4, NULL));
  EXPECT(cuMemcpy3DAsync_v2(NULL, NULL) != CUDA_SUCCESS);
  CHECK(cuCtxSynchronize());
}

CASE(frees) {
  start_gpu();
  static char registered[SIZE];
  CUarray array;
  CUdeviceptr pooled;
  CHECK(cuArrayCreate_v2(&array, &(CUDA_ARRAY_DESCRIPTOR){8, 8, CU_AD_FORMAT_FLOAT, 1}));
  CHECK(cuMemHostRegister_v2(registered, SIZE, 0));
  CHECK(cuMemAllocAsync(&pooled, SIZE, NULL));
  CHECK(cuMemFree_v2(device_memory(SIZE)));
  CHECK(cuMemFreeHost(pinned_memory(SIZE)));
  CHECK(cuMemHostUnregister(registered));
  CHECK(cuArrayDestroy(array));
  CHECK(cuMemFreeAsync(pooled, NULL));
}

SITE void await_heavy(void) { CHECK(cuCtxSynchronize()); }

CASE(timed_wait) {
  start_gpu();
  LAUNCH(gpu.light, 1, 32, NULL, 20);
  LAUNCH(gpu.heavy, 1, 32, NULL, 100);
  PRINT_MS("await_heavy", await_heavy());
}

/* The first lasts until the rest are queued, so that the GPU is never idle. */
CASE(back_to_back) {
  start_gpu();
  for (int i = 0; i < 200; i++) LAUNCH(gpu.heavy, 1, 32, NULL, i ? 1 : 100);
  PRINT_MS("await_heavy", await_heavy());
}

static void *launch_in_bursts(void *count) {
  CHECK(cuCtxSetCurrent(gpu.context));
  CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
  for (long i = 1; i <= atol(count); i++) {
    LAUNCH(gpu.light, 1, 32, stream, 0);
    if (i % 1000 == 0) CHECK(cuStreamSynchronize(stream));
  }
  return NULL;
}

/* Two threads each make arguments[0] launches. */
CASE(storm) {
  start_gpu();
  pthread_t other = start_thread(launch_in_bursts, arguments[0]);
  launch_in_bursts(arguments[0]);
  CHECK(pthread_join(other, NULL));
}

/* The benchmarks' cases: each makes one call to warm up, then times arguments[0] more. */
#define REPEAT(call)                                                                            \
  start_gpu();                                                                                  \
  for (long pass = 0, count = 1; pass < 2; pass++, count = atol(arguments[0]), sleep_ms(50))    \
    PRINT_MS("calls", for (long i = 0; i < count; i++) call);                                   \
  printf("process_cpu=%.3f\n", clock() * 1e3 / CLOCKS_PER_SEC)

CASE(repeat_skipped) { REPEAT(CHECK(cuCtxGetDevice(&(int){0}))); }
CASE(repeat_flagged) { REPEAT(CHECK(cuDeviceGetUuid_v2(&(CUuuid){{0}}, 0))); }
CASE(repeat_launch) { REPEAT(LAUNCH(gpu.light, 1, 32, NULL, 0)); }
