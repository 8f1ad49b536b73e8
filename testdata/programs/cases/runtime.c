/* Uses the runtime, as most programs do. */
#include <setjmp.h>
#include <sim_runtime.h>

#include "cases.h"
#include "rounds.h"

static cudaKernel_t heavy;
static cudaStream_t stream;
static void *device;
static const dim3 one = {1, 1, 1};
static void *five_ms[] = {&(uint64_t){5000000}};

static void start_runtime(void) {
  cudaLibrary_t library;
  CHECK(cudaLibraryLoadData(&library, PTX, NULL, NULL, 0, NULL, NULL, 0));
  CHECK(cudaLibraryGetKernel(&heavy, library, "heavy"));
  CHECK(cudaStreamCreate(&stream));
  CHECK(cudaMalloc(&device, 1000));
}

SITE void launch(void) { CHECK(cudaLaunchKernel(heavy, one, one, five_ms, 0, stream)); }
SITE void launch_with_chevrons(void) { CHECK(__cudaLaunchKernel(heavy, one, one, five_ms, 0, stream)); }
SITE void launch_per_thread(void) { CHECK(cudaLaunchKernel_ptsz(heavy, one, one, five_ms, 0, NULL)); }
SITE void launch_cooperative(void) { CHECK(cudaLaunchCooperativeKernel(heavy, one, one, five_ms, 0, stream)); }
SITE void launch_configured(void) { CHECK(cudaLaunchKernelExC(&(cudaLaunchConfig_t){one, one, .stream = stream}, heavy, five_ms)); }
SITE void await_stream(void) { CHECK(cudaStreamSynchronize(stream)); }
SITE void await_per_thread(void) { CHECK(cudaStreamSynchronize_ptsz(NULL)); }
SITE void await_device(void) { CHECK(cudaDeviceSynchronize()); }
SITE void await_event(cudaEvent_t event) { CHECK(cudaEventSynchronize(event)); }
SITE void fetch(void) { CHECK(cudaMemcpy((char[1000]){0}, device, 1000, cudaMemcpyDeviceToHost)); }
SITE void fetch_async(void) { CHECK(cudaMemcpyAsync((char[500]){0}, device, 500, cudaMemcpyDefault, stream)); }
SITE void release(void) { CHECK(cudaFree(device)); }
SITE void poll_stream(void) { while (cudaStreamQuery(stream) == cudaErrorNotReady) {} }

CASE(every_wait) {
  cudaEvent_t event;
  start_runtime();
  CHECK(cudaEventCreate(&event));
  launch(), await_stream();
  launch_with_chevrons(), await_device();
  launch_per_thread(), await_per_thread();
  launch_cooperative(), fetch();
  launch_configured(), fetch_async();
  launch(), cudaEventRecord(event, stream), await_event(event);
  launch(), poll_stream();
  launch(), release();
}

CASE(every_wait_in_rounds) {
  int round;
  FOR_ROUNDS(round, 1) every_wait(NULL);
}

#ifndef WITHOUT_DRIVER
SITE void fetch_by_driver(void) { CHECK(cuMemcpyDtoH_v2((char[10]){0}, (CUdeviceptr)device, 10)); }

CASE(copies) {
  start_runtime();
  for (int round = 0; round < 20; round++) {
    launch(), fetch();
    launch(), fetch_by_driver();
  }
  CHECK(cudaGetDevice(&(int){0}));
  CHECK(cudaDeviceSynchronize());
}

/* The waits of every_wait, between cuProfilerStart and Stop, and a copy by the driver. */
CASE(in_range) {
  start_runtime();
  launch(), await_stream();
  CHECK(cuProfilerStart());
  launch(), fetch_by_driver();
  every_wait(NULL);
  CHECK(cuProfilerStop());
}
#endif

CASE(without_driver) { printf("%d\n", cudaSetDevice(0)); }

/* Nearly all of its time passes inside the runtime, in a call that is skipped. */
CASE(spin_in_runtime) {
  start_runtime();
  PRINT_MS("spin", COMPUTE(200) for (int i = 0, ordinal; i < 1000; i++) CHECK(cudaGetDevice(&ordinal)));
}

static sigjmp_buf timeout;
static void time_out(int number) { siglongjmp(timeout, number); }

CASE(jump_out) {
  start_runtime();
  for (int i = 0; i < 120; i++) launch();
  signal(SIGALRM, time_out);
  if (!sigsetjmp(timeout, 1)) {
    ualarm(100000, 0);
    for (;;) await_stream();
  }
  await_device();
}
