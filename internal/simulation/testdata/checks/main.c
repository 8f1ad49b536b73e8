/* Usage: checks NAME. Without a name it lists them. */
#include "check.h"

struct gpu gpu;

static struct check {
  const char *name;
  void (*run)(void);
  bool needs_gpu;
} checks[128];
static int check_count;

void register_check(const char *name, void (*run)(void), bool needs_gpu) {
  checks[check_count++] = (struct check){name, run, needs_gpu};
}

void set_up_gpu(void) {
  CUcontext context = use_device(0);
  CUmodule module = load_module(PTX);
  gpu = (struct gpu){context, find_kernel(module, "spin"), find_kernel(module, "other"),
                     new_stream(CU_STREAM_NON_BLOCKING), new_stream(CU_STREAM_NON_BLOCKING), new_stream(0)};
}

void spin(CUstream stream, double ms) { LAUNCH(gpu.spin, 1, 32, stream, ms); }

CUevent mark(CUstream stream) {
  CUevent event = new_event(0);
  CHECK(cuEventRecord(event, stream));
  return event;
}

/* Rounded to the 10 µs that hide the gaps between pieces of work. */
double ms_between(CUevent from, CUevent to) {
  float ms;
  CHECK(cuEventSynchronize(from));
  CHECK(cuEventSynchronize(to));
  CHECK(cuEventElapsedTime(&ms, from, to));
  return (long)(ms * 100 + 0.01) / 100.0;
}

CUkernel library_kernel(void) {
  CUlibrary library;
  CUkernel kernel;
  CHECK(cuLibraryLoadData(&library, PTX, NULL, NULL, 0, NULL, NULL, 0));
  CHECK(cuLibraryGetKernel(&kernel, library, "other"));
  return kernel;
}

void run_on_thread(void *(*run)(void *), void *argument) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, run, argument));
  CHECK(pthread_join(thread, NULL));
}

/* The sleep lets the launch latency of the last thing queued pass. */
static void wait_at_gate(void *gate) {
  sem_wait(gate);
  usleep(100);
}

sem_t *hold(CUstream stream) {
  static sem_t gates[8], *next = gates;
  sem_init(next, 0, 0);
  CHECK(cuLaunchHostFunc(stream, wait_at_gate, next));
  return next++;
}

sem_t *hold_both(void) {
  sem_t *gate = hold(gpu.a);
  CHECK(cuStreamWaitEvent(gpu.b, mark(gpu.a), 0));
  return gate;
}

int main(int argc, char **argv) {
  for (struct check *check = checks; check < checks + check_count; check++) {
    if (argc < 2) puts(check->name);
    if (argc < 2 || strcmp(argv[1], check->name) != 0) continue;
    if (check->needs_gpu) set_up_gpu();
    check->run();
    return 0;
  }
  return argc > 1;
}
