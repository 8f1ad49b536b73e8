/* A profiler that, like Proton, loads a copy of CUPTI of its own, and enables a kind
 * of record before it registers its buffers. Prints how many records it got. */
#include <dlfcn.h>
#include <sim_cupti.h>
#include <sim_program.h>

static const char ptx[] = SIM_PTX_HEADER SIM_PTX_KERNEL("work");
static void *cupti, *serving_copy;
static int records;

#define CUPTI(name) ((__typeof__(&name))dlsym(cupti, #name))

static void lend(uint8_t **buffer, size_t *size, size_t *most) {
  *buffer = malloc(*size = 1 << 16);
  *most = 0;
}

static void *library_of(void *function) {
  Dl_info info;
  return dladdr(function, &info) ? info.dli_fbase : NULL;
}

static void count(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t valid) {
  (void)context, (void)stream, (void)size;
  /* Looked up on CUPTI's own thread, it must still come from the same copy. */
  __typeof__(&cuptiActivityGetNextRecord) next_record = CUPTI(cuptiActivityGetNextRecord);
  CHECK(library_of(next_record) != serving_copy);
  for (CUpti_Activity *record = NULL; next_record(buffer, valid, &record) == 0;) records++;
  free(buffer);
}

SITE void before_peer(CUfunction work) { LAUNCH(work, 1, 32, NULL, 20); }

int main(int argc, char **argv) {
  use_device(0);
  CUfunction work = find_kernel(load_module(ptx), "work");
  before_peer(work);
  cupti = dlopen(argv[argc - 1], RTLD_LAZY);
  serving_copy = library_of(CUPTI(cuptiActivityGetNextRecord));
  CHECK(CUPTI(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
  CHECK(CUPTI(cuptiActivityRegisterCallbacks)(lend, count));
  for (int i = 0; i < 3; i++) LAUNCH(work, 1, 32, NULL, 1);
  CHECK(cuCtxSynchronize());
  CHECK(CUPTI(cuptiActivityFlushAll)(0));
  printf("%d\n", records);
  return 0;
}
