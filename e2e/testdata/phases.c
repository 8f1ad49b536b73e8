/* Programs with ranges and phases. Each kernel runs for 2 ms unless it says otherwise. */
#include <pthread.h>
#include <sim_program.h>
#include <string.h>
#include <unistd.h>

#include "nvtx_client.h"

static const char ptx[] = SIM_PTX_HEADER SIM_PTX_KERNEL("work");
static CUcontext context;
static CUfunction work;
static CUstream stream;

#define STEP(name)                       \
  SITE void name(void) {                 \
    LAUNCH(work, 1, 32, stream, 2);      \
    CHECK(cuStreamSynchronize(stream));  \
  }
STEP(warm_up) STEP(measured) STEP(between) STEP(cool_down)

static const char *cupti_state(void) { return dlopen("libcupti.so.13", RTLD_LAZY | RTLD_NOLOAD) ? "loaded" : "absent"; }

static void *other_thread(void *unused) {
  CHECK(cuCtxSetCurrent(context));
  between();
  return unused;
}

static void on_other_thread(void) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, other_thread, NULL));
  CHECK(pthread_join(thread, NULL));
}

static void labels(void) {
  void *domain = nvtx_domain("library");
  warm_up();
  nvtx_push("outer");
  nvtx_push_wide(L"größe");
  measured();
  nvtx_pop();
  nvtx_domain_push(domain, nvtx_register(domain, "inner"));
  nvtx_pop(); /* ends "outer", which is not the innermost */
  cool_down();
  on_other_thread();
  nvtx_domain_pop(nvtx_domain("library"));
  nvtx_pop(); /* one too many */
  uint64_t request = nvtx_start("request");
  on_other_thread();
  nvtx_end(request);
  warm_up();
}

static void numbered(void) {
  for (int i = 0; i < 5000; i++) {
    char step[32], layer[32];
    snprintf(step, sizeof step, "step %d", i);
    snprintf(layer, sizeof layer, "layer%d", i % 3);
    nvtx_push(step);
    nvtx_push(layer);
    LAUNCH(work, 1, 32, stream, 0);
    nvtx_pop();
    nvtx_pop();
  }
  CHECK(cuStreamSynchronize(stream));
}

SITE void idle_outside(void) { usleep(30000); }

static void ranged(int by_profiler) {
  warm_up();
  printf("before: %s\n", cupti_state());
  for (int i = 0; i < 3; i++) {
    if (by_profiler) CHECK(cuProfilerStart());
    else nvtx_push("step");
    measured();
    measured();
    if (by_profiler) CHECK(cuProfilerStop());
    else nvtx_pop();
    between();
    idle_outside();
  }
  printf("after: %s\n", cupti_state());
}

SITE void await_earlier_work(void) { CHECK(cuStreamSynchronize(stream)); }

static void pending(void) {
  LAUNCH(work, 1, 32, stream, 300);
  nvtx_push("step");
  await_earlier_work();
  measured();
  nvtx_pop();
}

SITE void await_legacy_stream(void) { CHECK(cuStreamSynchronize(NULL)); }

static void earlier_stream(void) {
  CUstream blocking = new_stream(0);
  nvtx_push("step");
  measured();
  LAUNCH(work, 1, 32, blocking, 300);
  await_legacy_stream();
  nvtx_pop();
}

/* Runs the step that each line of input names, and answers when it is done. */
static void driven(void) {
  for (char line[16]; puts("ready"), fflush(stdout), fgets(line, sizeof line, stdin);)
    (line[0] == 'm' ? measured : line[0] == 'w' ? warm_up : between)();
}

static void timed(void) {
  double start = now_ms();
  while (now_ms() < start + 100) warm_up();
  while (now_ms() < start + 1500) measured();
  cool_down();
}

int main(int argc, char **argv) {
  const char *mode = argv[argc - 1];
  nvtx_attach();
  context = use_device(0);
  work = find_kernel(load_module(ptx), "work");
  stream = new_stream(CU_STREAM_NON_BLOCKING);
  if (!strcmp(mode, "labels")) labels();
  if (!strcmp(mode, "numbered")) numbered();
  if (!strcmp(mode, "ranged")) ranged(0);
  if (!strcmp(mode, "profiler")) ranged(1);
  if (!strcmp(mode, "pending")) pending();
  if (!strcmp(mode, "earlier_stream")) earlier_stream();
  if (!strcmp(mode, "driven")) driven();
  if (!strcmp(mode, "timed")) timed();
  return 0;
}
