/* Scenes whose right answer is known by construction; scenes.tsv holds the answers.
 * Usage: [ROUNDS=20] scenes NAME [fixed|both]
 * Prints the milliseconds of all rounds, and of each waiting function.
 * Exits with 77 if the machine has too few devices for the scene. */
#include "rounds.h"
#include "scenes_sites.h"

struct stage {
  struct gpu gpu, second;
  CUgraphExec chain, branches;
  CUdeviceptr tile;
  void *host_tile;
  int round, pageable;
  bool fixed, both;
};

/* A scene is given the stage, its first device, and that device's two non-blocking streams. */
#define SCENE(name) \
  static void scene_##name(UNUSED struct stage *stage, UNUSED struct gpu *gpu, UNUSED CUstream a, UNUSED CUstream b)
#define UNUSED __attribute__((unused))

/* Which work held the waiting thread? */

SCENE(split) { launch_heavy(gpu, a, 6); launch_light(gpu, a, 2); await_stream(a); }
SCENE(overlap) { launch_heavy(gpu, a, 9); parse_input(4); await_stream(a); }
SCENE(bystander) { launch_bystander(gpu, b, 10); launch_light(gpu, a, 3); await_stream(a); await_device(); }
SCENE(parallel) { launch_heavy(gpu, a, 8); launch_light(gpu, b, 3); await_device(); }
SCENE(graph) { launch_graph(stage->chain, a); await_stream(a); }
SCENE(branches) { launch_graph(stage->branches, a); await_stream(a); }
SCENE(hostfunc) { launch_heavy(gpu, a, 3); launch_host_step(a, 4); launch_light(gpu, a, 2); await_stream(a); }
SCENE(producer) { CHECK(pthread_join(start_thread(producer, gpu), NULL)); await_stream(a); }

SCENE(chain) {
  launch_heavy(gpu, a, 6);
  CHECK(cuEventRecord(gpu->event, a));
  CHECK(cuStreamWaitEvent(b, gpu->event, 0));
  launch_light(gpu, b, 2);
  await_stream(b);
}

SCENE(event) {
  launch_heavy(gpu, a, 4);
  CHECK(cuEventRecord(gpu->event, a));
  launch_bystander(gpu, a, 5);
  await_event(gpu->event);
  await_device();
}

/* A stream keeps to the record that it waited on; the host sees the latest. */
SCENE(rerecord) {
  launch_heavy(gpu, a, 4);
  CHECK(cuEventRecord(gpu->event, a));
  CHECK(cuStreamWaitEvent(b, gpu->event, 0));
  launch_bystander(gpu, a, 6);
  CHECK(cuEventRecord(gpu->event, a));
  launch_light(gpu, b, 2);
  await_stream(b);
  await_event(gpu->event);
}

SCENE(contention) {
  LAUNCH(gpu->hog, gpu->full_grid, 512, b, 7);
  parse_input(1);
  launch_light(gpu, a, 2);
  await_stream(a);
}

/* The legacy stream would wait for the blocking one; the per-thread stream does not. */
SCENE(perthread) {
  launch_bystander(gpu, gpu->blocking, 9);
  launch_per_thread(gpu, 4);
  await_per_thread();
  await_device();
}

/* The second stream and event may get the first's handles, while its work still runs. */
SCENE(reuse) {
  CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
  CUevent event = new_event(CU_EVENT_DISABLE_TIMING);
  launch_bystander(gpu, stream, 8);
  CHECK(cuEventRecord(event, stream));
  CHECK(cuEventDestroy_v2(event));
  CHECK(cuStreamDestroy_v2(stream));

  stream = new_stream(CU_STREAM_NON_BLOCKING);
  event = new_event(CU_EVENT_DISABLE_TIMING);
  CHECK(cuStreamWaitEvent(stream, event, 0));
  launch_light(gpu, stream, 3);
  await_stream(stream);
  await_device();
  CHECK(cuEventDestroy_v2(event));
  CHECK(cuStreamDestroy_v2(stream));
}

SCENE(devices) {
  struct gpu *second = &stage->second;
  CHECK(cuCtxPushCurrent_v2(second->context));
  launch_heavy(second, second->a, 4);
  CHECK(cuEventRecord(second->event, second->a));
  launch_bystander(second, second->a, 6);
  CHECK(cuCtxPopCurrent_v2(&second->context));
  CHECK(cuStreamWaitEvent(a, second->event, 0));
  launch_light(gpu, a, 2);
  await_device();
  await_stream(second->a);
}

/* Waits that do not look like waits, and calls that only look like one. */

SCENE(poll) { launch_heavy(gpu, a, 5); poll_stream(a); }
SCENE(free) { CUdeviceptr scratch = device_memory(256); launch_heavy(gpu, a, 5); release_scratch(scratch); }
SCENE(pageable) { launch_heavy(gpu, a, 5); fetch_async(&stage->pageable, gpu->device, a); }
SCENE(pinned) { launch_heavy(gpu, a, 5); fetch_async(gpu->pinned, gpu->device, a); await_stream(a); }
SCENE(item) { launch_heavy(gpu, a, 5); fetch_item(gpu->pinned, gpu->device, a); }
SCENE(legacy) { launch_heavy(gpu, gpu->blocking, 5); fetch(gpu->pinned, gpu->device); }
SCENE(queue) { launch_heavy(gpu, a, 100); launch_many(gpu, a); await_stream(a); }
SCENE(module) { launch_heavy(gpu, a, 10); load_plugin(); await_stream(a); }
SCENE(limit) { launch_heavy(gpu, a, 5); set_limit(2048 + 16 * (stage->round % 2)); }
SCENE(slow) { pin_buffer(8 << 20); launch_light(gpu, a, 1); await_stream(a); }

SCENE(glance) {
  for (int i = 0; i < 5; i++) { launch_heavy(gpu, a, 2); glance(a); parse_input(1); }
  await_stream(a);
}

SCENE(lock) {
  struct holder holder = {.gpu = gpu};
  sem_init(&holder.freeing, 0, 0);
  pthread_t thread = start_thread(hold_driver, &holder);
  while (sem_wait(&holder.freeing)) {}
  read_input(2);
  launch_locked_out(gpu, b, 1);
  CHECK(pthread_join(thread, NULL));
  await_stream(b);
}

/* Which host code left the GPU without work? */

SCENE(starve) { parse_input(61); read_input(30); launch_light(gpu, a, 2); await_stream(a); }
SCENE(handoff) { await_batch(61); launch_light(gpu, a, 2); await_stream(a); }

SCENE(launchbound) {
  for (int i = 0; i < 1000; i++) { prepare_arguments(0.05); launch_light(gpu, a, 0.01); }
}

/* How many bytes moved? */

SCENE(bytes) { upload_tile(stage->tile, stage->host_tile, a); clear_words(stage->tile, 100000, a); await_stream(a); }

/* What would removing await_stream gain? "fixed" removes it; "both" also pins the copy behind it. */

SCENE(needless) { launch_heavy(gpu, a, 8); if (!stage->fixed) await_stream(a); parse_input(5); }
SCENE(saturated) { launch_heavy(gpu, a, 8); if (!stage->fixed) await_stream(a); }

SCENE(moves) {
  launch_heavy(gpu, a, 8);
  if (!stage->fixed) await_stream(a);
  fetch_async(stage->both ? gpu->pinned : &stage->pageable, gpu->device, a);
  parse_input(5);
}

#define NAMED(name) {#name, scene_##name}
static const struct scene {
  const char *name;
  __typeof__(scene_split) *play;
} scenes[] = {
    NAMED(split),     NAMED(overlap),  NAMED(bystander), NAMED(parallel), NAMED(graph),       NAMED(branches),
    NAMED(hostfunc),  NAMED(producer), NAMED(chain),     NAMED(event),    NAMED(rerecord),    NAMED(contention),
    NAMED(perthread), NAMED(reuse),    NAMED(devices),   NAMED(poll),     NAMED(free),        NAMED(pageable),
    NAMED(pinned),    NAMED(item),     NAMED(legacy),    NAMED(queue),    NAMED(module),      NAMED(limit),
    NAMED(slow),      NAMED(glance),   NAMED(lock),      NAMED(starve),   NAMED(handoff),     NAMED(launchbound),
    NAMED(bytes),     NAMED(needless), NAMED(saturated), NAMED(moves),    {NULL, NULL},
};

static int attribute(CUdevice_attribute which) {
  CUdevice device;
  int value;
  CHECK(cuCtxGetDevice(&device));
  CHECK(cuDeviceGetAttribute(&value, which, device));
  return value;
}

static void set_up_gpu(struct gpu *gpu, int ordinal) {
  gpu->context = use_device(ordinal);
  gpu->a = new_stream(CU_STREAM_NON_BLOCKING);
  gpu->b = new_stream(CU_STREAM_NON_BLOCKING);
  gpu->blocking = new_stream(0);
  gpu->event = new_event(CU_EVENT_DISABLE_TIMING);
  gpu->device = device_memory(sizeof(int));
  gpu->pinned = pinned_memory(sizeof(int));
  gpu->full_grid = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *
                   (attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR) / 512);
  CUmodule module = load_module(ptx);
  CUfunction kernels[] = {gpu->heavy = find_kernel(module, "heavy"), gpu->light = find_kernel(module, "light"),
                          gpu->bystander = find_kernel(module, "bystander"), gpu->hog = find_kernel(module, "hog")};
  for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++) LAUNCH(kernels[i], 1, 1, NULL, 0);
  CHECK(cuCtxSynchronize());
}

SITE CUgraphExec capture_chain(struct gpu *gpu) {
  CHECK(cuStreamBeginCapture_v2(gpu->a, CU_STREAM_CAPTURE_MODE_GLOBAL));
  LAUNCH(gpu->heavy, 1, 32, gpu->a, 5);
  LAUNCH(gpu->light, 1, 32, gpu->a, 2);
  return finish_capture(gpu->a);
}

/* heavy runs beside bystander, and light after both. */
SITE CUgraphExec capture_branches(struct gpu *gpu) {
  CUevent event = new_event(CU_EVENT_DISABLE_TIMING);
  CHECK(cuStreamBeginCapture_v2(gpu->a, CU_STREAM_CAPTURE_MODE_GLOBAL));
  CHECK(cuEventRecord(event, gpu->a));
  CHECK(cuStreamWaitEvent(gpu->b, event, 0));
  launch_heavy(gpu, gpu->b, 6);
  launch_bystander(gpu, gpu->a, 3);
  CHECK(cuEventRecord(event, gpu->b));
  CHECK(cuStreamWaitEvent(gpu->a, event, 0));
  launch_light(gpu, gpu->a, 2);
  return finish_capture(gpu->a);
}

static void set_up(struct stage *stage, const struct scene *scene) {
  if (scene->play == scene_devices) {
    int count;
    CHECK(cuInit(0));
    CHECK(cuDeviceGetCount(&count));
    if (count < 2) {
      fputs("this scene needs two devices\n", stderr);
      exit(77);
    }
    set_up_gpu(&stage->second, 1);
  }
  set_up_gpu(&stage->gpu, 0);
  stage->chain = capture_chain(&stage->gpu);
  stage->branches = capture_branches(&stage->gpu);
  stage->tile = device_memory(TILE_BYTES);
  stage->host_tile = pinned_memory(TILE_BYTES);
}

int main(int argc, char **argv) {
  const struct scene *scene = scenes;
  while (scene->name && (argc < 2 || strcmp(scene->name, argv[1]) != 0)) scene++;
  if (!scene->name) {
    for (scene = scenes; scene->name; scene++) puts(scene->name);
    return 2;
  }
  int rounds = atoi(getenv("ROUNDS") ?: "20");
  if (rounds <= 0) {
    fputs("ROUNDS must be a positive number\n", stderr);
    return 2;
  }
  struct stage stage = {.fixed = argc > 2, .both = argc > 2 && strcmp(argv[2], "both") == 0};
  set_up(&stage, scene);

  atomic_bool done = scene->play != scene_starve;
  pthread_t other = start_thread(decoy, &done);
  double start = now_ms();
  FOR_ROUNDS(stage.round, rounds) scene->play(&stage, &stage.gpu, stage.gpu.a, stage.gpu.b);
  CHECK(cuCtxSynchronize());
  printf("%s total=%.1f", scene->name, now_ms() - start);
  for (const struct total *total = totals; total->site; total++) printf(" %s=%.1f", total->site, total->ms);
  putchar('\n');
  done = true;
  pthread_join(other, NULL);
}
