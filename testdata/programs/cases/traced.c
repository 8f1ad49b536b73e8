/* Programs for gpublame trace. */
#include <dlfcn.h>
#include <setjmp.h>
#include <sys/mman.h>

#include "cases.h"

static long number(char **arguments, int index, long otherwise) { return arguments[0] && arguments[index] ? atol(arguments[index]) : otherwise; }

CASE(sampler) {
  start_gpu();
  char name[64];
  int processors, values[4] = {1, 2, 3, number(arguments, 0, 4)};
  CHECK(cuDeviceGetName(name, sizeof name, 0));
  CHECK(cuDeviceGetAttribute(&processors, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0));
  CUdeviceptr memory = device_memory(4096);
  CUstream stream = new_stream(1);
  CHECK(cuMemcpyHtoD_v2(memory, values, sizeof values));
  LAUNCH(gpu.heavy, 7, 64, stream, 20);
  CUlaunchConfig config = {2, 3, 4, 32, 1, 1, 0, stream, NULL, 0};
  CHECK(cuLaunchKernelEx(&config, gpu.light, (void *[]){&(uint64_t){1000}}, NULL));
  CHECK(cuStreamSynchronize(stream));
  CHECK(cuMemcpyDtoH_v2(values, memory, sizeof values));
  CUfunction absent = NULL;
  EXPECT(cuModuleGetFunction(&absent, load_module(PTX), "no \"such\"\n\033[2Jkernel") != 0);
  printf("%d\n", values[3]);
  exit(3);
}

/* Every copy brings the same sixteen bytes, until the last. */
CASE(copies) {
  start_gpu();
  char sent[16] = "fifteen letters", got[64];
  CUdeviceptr memory = device_memory(16), other = device_memory(16);
  CUstream stream = new_stream(1);
  void *pinned = pinned_memory(16);
  CHECK(cuMemcpyHtoD_v2(memory, sent, 16));
  CHECK(cuMemcpyDtoH_v2(got, memory, 16));
  CHECK(cuMemcpy((CUdeviceptr)got, memory, 16));
  CHECK(cuMemcpy(other, memory, 16));
  CHECK(cuMemcpyDtoHAsync_v2(got, memory, 16, stream));
  CHECK(cuMemcpyDtoHAsync_v2(pinned, memory, 16, stream));
  CHECK(cuStreamSynchronize(stream));
  CHECK(cuStreamSynchronize(stream));
  CUDA_MEMCPY2D rows = {.srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = memory, .srcPitch = 16, .dstMemoryType = CU_MEMORYTYPE_HOST,
                        .dstHost = got, .dstPitch = 20, .dstXInBytes = 3, .dstY = 1, .WidthInBytes = 16, .Height = 1};
  CHECK(cuMemcpy2D_v2(&rows));
  CHECK(cuMemcpyDtoH_v2(got, memory, 15));
}

/* The driver refuses each call before it looks at the pointers. */
CASE(bad_pointers) {
  char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *end = pages + 4096;
  EXPECT(mprotect(end, 4096, PROT_NONE) == 0);
  memset(pages, 'x', 4096);
  errno = EDOM;
  EXPECT(cuModuleGetFunction((void *)8, NULL, (void *)16) != 0);
  EXPECT(cuModuleGetFunction(NULL, NULL, end - 3) != 0);
  EXPECT(cuModuleGetFunction(NULL, NULL, pages) != 0);
  EXPECT(cuLaunchKernelEx((void *)(end - 8), (void *)24, NULL, NULL) != 0);
  EXPECT(cuMemSetAccess(0, 0, (void *)-8, 1000000) != 0);
  EXPECT(cuMemAlloc_v2((void *)end, 1) != 0);
  EXPECT(cuModuleLoadData(NULL, end) != 0);
  EXPECT(cuModuleLoad(NULL, end) != 0);
  EXPECT(errno == EDOM);
}

CASE(crash) {
  start_gpu();
  device_memory(12345);
  cuMemcpyHtoD_v2(device_memory(64), (void *)8, 64);
}

CASE(hang) {
  start_gpu();
  puts("started");
  RUN(heavy, number(arguments, 0, 100000));
}

/* Each call has its own number, so a missing one shows. */
static void *count_up(void *calls) {
  CUdevice device;
  for (long i = 0; i < (long)calls; i++) cuDeviceGet(&device, i);
  return NULL;
}

CASE(flood) {
  CHECK(cuInit(0));
  puts("started");
  pthread_t threads[number(arguments, 1, 1)];
  for (size_t i = 0; i < sizeof threads / sizeof *threads; i++) threads[i] = start_thread(count_up, (void *)number(arguments, 0, 1));
  for (size_t i = 0; i < sizeof threads / sizeof *threads; i++) pthread_join(threads[i], NULL);
  puts("done");
}

/* More threads than there are rings, one after the other. */
CASE(relay) {
  for (long i = 0; i < number(arguments, 0, 1); i++) pthread_join(start_thread(count_up, (void *)1), NULL);
}

CASE(family) {
  count_up((void *)1);
  pid_t child = fork();
  if (!child) {
    count_up((void *)2);
    execl("/proc/self/exe", "traced", "flood", "3", NULL);
  }
  await_child(child);
  count_up((void *)4);
}

static sigjmp_buf escape;
static void escape_from_call(int signal) { siglongjmp(escape, signal); }

CASE(jump) {
  signal(SIGSEGV, escape_from_call);
  if (!sigsetjmp(escape, 1)) cuDriverGetVersion((void *)8);
  CHECK(cuInit(0));
}

/* Workers take jobs as they come, and poll for each. With an argument, that job goes wrong. */
static void *work(void *wrong) {
  static int next;
  CHECK(cuCtxSetCurrent(gpu.context));
  for (int job; (job = __atomic_add_fetch(&next, 1, __ATOMIC_RELAXED)) <= 40;) {
    CUstream stream = new_stream(1);
    LAUNCH(gpu.light, job == (long)wrong ? 99 : job, 32, stream, 0.2);
    for (CUdevice device; cuStreamQuery(stream) != 0; sleep_ms(0.02)) CHECK(cuCtxGetDevice(&device));
    CHECK(cuStreamDestroy_v2(stream));
  }
  return NULL;
}

CASE(pool) {
  start_gpu();
  pthread_t threads[3];
  for (int i = 0; i < 3; i++) threads[i] = start_thread(work, (void *)number(arguments, 0, 0));
  for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
}

CASE(capability) {
  int major, minor, warp;
  CHECK(cuInit(0));
  CHECK(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0));
  CHECK(cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0));
  CHECK(cuDeviceGetAttribute(&warp, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0));
  printf("%d.%d %d\n", major, minor, warp);
}

/* Prints what a driver says by each route; it is opened by the name in the argument. */
CASE(which_driver) {
  int linked = -1, opened = -1;
  void *driver = dlopen(arguments[0], RTLD_NOW);
  EXPECT(driver);
  CHECK(cuDriverGetVersion(&linked));
  CHECK(((__typeof__(cuDriverGetVersion) *)dlsym(driver, "cuDriverGetVersion"))(&opened));
  __typeof__(cuProfilerStop) *stop = dlsym(driver, "cuProfilerStop");
  bool complained = dlerror();
  printf("%d %d lacking: %d %d %d %d\n", linked, opened, cuProfilerStop(), cuProfilerStop(),
         stop ? (int)stop() : -1, complained);
}

/* Loads each file from memory, in which other bytes follow it, then a fatbin through its wrapper, then by path. */
CASE(modules) {
  use_device(0);
  static _Alignas(8) char image[1 << 20];
  CUmodule module;
  for (char **path = arguments; *path; path++) {
    FILE *file = fopen(*path, "r");
    EXPECT(file);
    memset(image, 'x', sizeof image);
    image[fread(image, 1, sizeof image - 1, file)] = 0;
    fclose(file);
    struct {
      uint32_t magic, version;
      void *fatbin, *others;
    } wrapper = {0x466243b1, 1, image, NULL};
    if (strstr(*path, "by-path")) cuModuleLoad(&module, *path);
    else cuModuleLoadData(&module, strstr(*path, "wrapped") ? (void *)&wrapper : image);
  }
}

/* Prints the nanoseconds that a call takes, on the clock and on the processor. */
CASE(cost) {
  start_gpu();
  long calls = number(arguments, 0, 1);
  bool launches = strcmp(arguments[1], "launch") == 0;
  CUdevice device;
  double used = cpu_ms(), began = now_ms();
  for (long i = 0; i < calls; i++) {
    if (launches) LAUNCH(gpu.light, 1, 32, NULL, 0);
    else CHECK(cuCtxGetDevice(&device));
  }
  printf("%f %f\n", (now_ms() - began) * 1e6 / calls, (cpu_ms() - used) * 1e6 / calls);
}
