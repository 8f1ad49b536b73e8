/* The functions that scenes.tsv names: each launches, waits or computes in one way. */
#include <pthread.h>
#include <semaphore.h>
#include <sim_program.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

static const char ptx[] = SIM_PTX_HEADER SIM_PTX_KERNEL("heavy") SIM_PTX_KERNEL("light") SIM_PTX_KERNEL("bystander")
    SIM_PTX_KERNEL("hog");

/* What the scenes have on one device. */
struct gpu {
  CUcontext context;
  CUfunction heavy, light, bystander, hog;
  CUstream a, b, blocking;
  CUevent event;
  CUdeviceptr device;
  int *pinned, full_grid;
};

/* Time spent in each TIMED function. Only the main thread calls those. */
static struct total {
  const char *site;
  double ms;
} totals[16];

struct timer {
  const char *site;
  double start;
};

static void stop_timer(const struct timer *timer) {
  struct total *total = totals;
  while (total->site && total->site != timer->site) total++;
  *total = (struct total){timer->site, total->ms + now_ms() - timer->start};
}

#define TIMED __attribute__((cleanup(stop_timer))) struct timer timer = {__func__, now_ms()}

SITE void launch_heavy(struct gpu *gpu, CUstream stream, double ms) { LAUNCH(gpu->heavy, 1, 32, stream, ms); }
SITE void launch_light(struct gpu *gpu, CUstream stream, double ms) { LAUNCH(gpu->light, 1, 1024, stream, ms); }
SITE void launch_bystander(struct gpu *gpu, CUstream stream, double ms) { LAUNCH(gpu->bystander, 1, 32, stream, ms); }
SITE void launch_graph(CUgraphExec graph, CUstream stream) { CHECK(cuGraphLaunch(graph, stream)); }

SITE void launch_many(struct gpu *gpu, CUstream stream) {
  TIMED;
  for (int i = 0; i < 2000; i++) LAUNCH(gpu->light, 1, 32, stream, 0);
}

SITE void launch_locked_out(struct gpu *gpu, CUstream stream, double ms) {
  TIMED;
  LAUNCH(gpu->light, 1, 32, stream, ms);
}

SITE void launch_per_thread(struct gpu *gpu, double ms) {
  CHECK(cuLaunchKernel_ptsz(gpu->heavy, 1, 1, 1, 32, 1, 1, 0, NULL, (void *[]){&(uint64_t){ms * 1e6}}, NULL));
}

SITE void await_stream(CUstream stream) { TIMED; CHECK(cuStreamSynchronize(stream)); }
SITE void await_per_thread(void) { TIMED; CHECK(cuStreamSynchronize_ptsz(NULL)); }
SITE void await_event(CUevent event) { TIMED; CHECK(cuEventSynchronize(event)); }
SITE void await_device(void) { TIMED; CHECK(cuCtxSynchronize()); }
SITE void poll_stream(CUstream stream) { TIMED; while (cuStreamQuery(stream) == CUDA_ERROR_NOT_READY) {} }
SITE void glance(CUstream stream) { TIMED; cuStreamQuery(stream); }
SITE void release_scratch(CUdeviceptr scratch) { TIMED; CHECK(cuMemFree_v2(scratch)); }
SITE void set_limit(size_t stack_bytes) { TIMED; CHECK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, stack_bytes)); }
SITE void load_plugin(void) { TIMED; load_module(ptx); }
SITE void pin_buffer(size_t bytes) { TIMED; pinned_memory(bytes); }

SITE void fetch(int *to, CUdeviceptr from) { TIMED; CHECK(cuMemcpyDtoH_v2(to, from, sizeof *to)); }

SITE void fetch_async(int *to, CUdeviceptr from, CUstream stream) {
  TIMED;
  CHECK(cuMemcpyDtoHAsync_v2(to, from, sizeof *to, stream));
}

SITE void fetch_item(int *to, CUdeviceptr from, CUstream stream) {
  TIMED;
  CHECK(cuMemcpyDtoHAsync_v2(to, from, sizeof *to, stream));
  CHECK(cuStreamSynchronize(stream));
}

/* The pitch is wider than the rows, and must not count as bytes copied. */
enum { TILE_WIDTH = 1000, TILE_PITCH = 1024, TILE_ROWS = 500, TILE_BYTES = TILE_PITCH * TILE_ROWS };

SITE void upload_tile(CUdeviceptr to, const void *from, CUstream stream) {
  CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = from, .srcPitch = TILE_PITCH,
                        .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = to, .dstPitch = TILE_PITCH,
                        .WidthInBytes = TILE_WIDTH, .Height = TILE_ROWS};
  CHECK(cuMemcpy2DAsync_v2(&copy, stream));
}

SITE void clear_words(CUdeviceptr to, size_t count, CUstream stream) { CHECK(cuMemsetD32Async(to, 0, count, stream)); }

SITE void parse_input(double ms) { COMPUTE(ms); }
SITE void prepare_arguments(double ms) { COMPUTE(ms); }
SITE void read_input(int ms) { TIMED; nanosleep(&(struct timespec){.tv_nsec = ms * 1000000L}, NULL); }

SITE void host_step(void *ms) { COMPUTE((uintptr_t)ms); }
SITE void launch_host_step(CUstream stream, uintptr_t ms) { CHECK(cuLaunchHostFunc(stream, host_step, (void *)ms)); }

static pthread_t start_thread(void *(*run)(void *), void *argument) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, run, argument));
  return thread;
}

SITE void *decode_batch(void *ms) {
  COMPUTE((uintptr_t)ms);
  return NULL;
}

SITE void await_batch(uintptr_t ms) { TIMED; CHECK(pthread_join(start_thread(decode_batch, (void *)ms), NULL)); }

SITE void *producer(void *argument) {
  struct gpu *gpu = argument;
  CHECK(cuCtxSetCurrent(gpu->context));
  launch_heavy(gpu, gpu->a, 6);
  return NULL;
}

struct holder {
  struct gpu *gpu;
  sem_t freeing;
};

SITE void *hold_driver(void *argument) {
  struct holder *holder = argument;
  struct gpu *gpu = holder->gpu;
  CHECK(cuCtxSetCurrent(gpu->context));
  CUdeviceptr scratch = device_memory(256);
  launch_heavy(gpu, gpu->a, 8);
  sem_post(&holder->freeing);
  CHECK(cuMemFree_v2(scratch));
  return NULL;
}

/* It takes only spare processor time, so that on two cores it starves nobody. */
SITE void *decoy(void *done) {
  pthread_setschedparam(pthread_self(), SCHED_IDLE, &(struct sched_param){0});
  while (!*(atomic_bool *)done) {}
  return NULL;
}
