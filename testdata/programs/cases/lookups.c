/* Reaches the driver without being linked to it. Cases that print what they find
 * must print the same with and without gpublame. */
#include <dlfcn.h>
#include <sys/mman.h>

#include "cases.h"

static void *open_library(const char *path, int scope) {
  void *library = dlopen(path, RTLD_NOW | scope);
  if (!library) fprintf(stderr, "%s\n", dlerror());
  EXPECT(library);
  return library;
}

static void *handle;
static __typeof__(cuGetProcAddress) *look_up_v1;
static __typeof__(cuGetProcAddress_v2) *look_up_v2;
static int version = 12000, flags;

SITE void *find(const char *name) {
  void *address = NULL;
  if (look_up_v2) CHECK(look_up_v2(name, &address, version, flags, NULL));
  else if (look_up_v1) CHECK(look_up_v1(name, &address, version, flags));
  else address = dlsym(handle, name);
  EXPECT(address);
  return address;
}

#define FIND(name) ((__typeof__(&name))find(#name))

static void start_found_gpu(void) {
  CUmodule module;
  CHECK(FIND(cuInit)(0));
  CHECK(FIND(cuDevicePrimaryCtxRetain)(&gpu.context, 0));
  CHECK(FIND(cuCtxSetCurrent)(gpu.context));
  CHECK(FIND(cuModuleLoadData)(&module, PTX));
  CHECK(FIND(cuModuleGetFunction)(&gpu.heavy, module, "heavy"));
}

SITE void play(void) {
  start_found_gpu();
  for (int round = 0; round < 5; round++) {
    CHECK(FIND(cuLaunchKernel)(gpu.heavy, 1, 1, 1, 32, 1, 1, 0, NULL, (void *[]){&(uint64_t){8000000}}, NULL));
    CHECK(FIND(cuStreamSynchronize)(NULL));
  }
}

static void use_proc_address(void) { look_up_v2 = dlsym(open_library("libcuda.so.1", RTLD_LOCAL), "cuGetProcAddress_v2"); }

CASE(by_handle) { handle = open_library("libcuda.so.1", RTLD_LOCAL); play(); }
CASE(by_default_scope) { open_library("libcuda.so.1", RTLD_GLOBAL); handle = RTLD_DEFAULT; play(); }
CASE(by_program_handle) { open_library("libcuda.so.1", RTLD_GLOBAL); handle = open_library(NULL, 0); play(); }
CASE(by_proc_address) { use_proc_address(); play(); }
CASE(by_per_thread_lookup) { use_proc_address(); flags = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM; play(); }
CASE(by_old_proc_address) { look_up_v1 = dlsym(open_library("libcuda.so.1", RTLD_LOCAL), "cuGetProcAddress"); play(); }
CASE(by_looked_up_lookup) { use_proc_address(); look_up_v2 = find("cuGetProcAddress"); play(); }

CASE(by_plugin) {
  void (*run)(void) = dlsym(open_library(arguments[0], RTLD_LOCAL), "plugin_run");
  run();
}

/* One name has two signatures. The newer takes a context; the older uses the current one. */
CASE(by_version) {
  use_proc_address();
  start_found_gpu();
  CUresult (*older)(CUcontext) = find("cuCtxSynchronize");
  version = 13000;
  CUresult (*newer)(CUcontext) = find("cuCtxSynchronize");
  CHECK(older(NULL));
  CHECK(FIND(cuCtxSetCurrent)(NULL));
  CHECK(newer(gpu.context));
  EXPECT(older(gpu.context) == CUDA_ERROR_INVALID_CONTEXT);
}

static void describe(const char *name, void *address) {
  int error = errno;
  const char *message = dlerror();
  Dl_info info = {.dli_fname = "nothing"};
  if (address) dladdr(address, &info);
  printf("%s: in %s, errno %d, dlerror %s\n", name, info.dli_fname, error, message ?: "none");
  errno = EXDEV;
}

#define DESCRIBE(lookup) describe(#lookup, lookup)

CASE(probe_without_driver) {
  errno = EXDEV;
  DESCRIBE(dlsym(RTLD_DEFAULT, "cuInit"));
  DESCRIBE(dlsym(RTLD_NEXT, "cuInit"));
  DESCRIBE(dlsym(RTLD_DEFAULT, "cudaMalloc"));
  DESCRIBE(dlsym(RTLD_DEFAULT, "cuptiActivityRegisterCallbacks"));
  DESCRIBE(dlsym(open_library(NULL, 0), "cuLaunchKernel"));
  DESCRIBE(dlsym(open_library("libc.so.6", 0), "cuLaunchKernel"));
  DESCRIBE(dlsym(RTLD_DEFAULT, "cuserid"));
  DESCRIBE(dlsym(RTLD_NEXT, "puts"));
}

CASE(probe_private_driver) {
  void *driver = open_library("libcuda.so.1", RTLD_LOCAL);
  errno = EXDEV;
  DESCRIBE(dlsym(RTLD_DEFAULT, "cuInit"));
  DESCRIBE(dlsym(driver, "cuGraphAddNode"));
  DESCRIBE(dlsym(driver, "cuSimulatedAdd"));
  DESCRIBE(dlsym(driver, "cuserid"));
}

CASE(probe_from_plugin) {
  void *(*look_up)(void *, const char *) = dlsym(open_library(arguments[0], RTLD_LOCAL), "plugin_look_up");
  errno = EXDEV;
  DESCRIBE(look_up(RTLD_DEFAULT, "plugin_run"));
  DESCRIBE(look_up(RTLD_NEXT, "plugin_run"));
  DESCRIBE(look_up(RTLD_NEXT, "cuSimulatedAdd"));
  DESCRIBE(look_up(RTLD_DEFAULT, "cuGraphAddNode"));
  printf("its own driver: %d\n", look_up(RTLD_DEFAULT, "cuInit") != NULL);
  DESCRIBE(NULL);
}

CASE(probe_proc_address) {
  use_proc_address();
  const char *names[] = {"cuNoSuchFunction", "cuGraphAddNode", "cuSimulatedAdd", "cuLaunch", "cu", "", NULL};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    void *address = NULL;
    CUdriverProcAddressQueryResult outcome = -1;
    errno = EXDEV;
    CUresult result = look_up_v2(names[i], &address, 13000, 0, &outcome);
    describe(names[i] ?: "no name", address);
    printf("result %d, outcome %d\n", result, outcome);
  }
  printf("no place for the answer: %d\n", look_up_v2("cuInit", NULL, 13000, 0, NULL));
  int sum;
  version = 13000;
  CHECK(FIND(cuSimulatedAdd)(2, 3, &sum));
  printf("sum %d\n", sum);
}

/* An error that the program has yet to fetch must outlast its CUDA calls. The
 * exception is cuInit, in which the driver itself loads libraries. */
CASE(probe_pending_error) {
  handle = open_library("libcuda.so.1", RTLD_LOCAL);
  CHECK(FIND(cuInit)(0));
  __auto_type synchronize = FIND(cuCtxSynchronize);
  dlsym(handle, "absent");
  errno = EXDEV;
  printf("without a context: %d\n", synchronize());
  DESCRIBE(NULL);
}

/* arguments[0] is a plugin whose driver can be unloaded. */
CASE(reload_driver) {
  for (int round = 0; round < 3; round++) {
    void *plugin = open_library(arguments[0], RTLD_LOCAL);
    int (*by_symbol)(void) = dlsym(plugin, "plugin_synchronize"), (*by_lookup)(void) = dlsym(plugin, "cuCtxSynchronize");
    CHECK(by_symbol());
    CHECK(by_lookup());
    Dl_info driver;
    EXPECT(dladdr(dlsym(plugin, "tiny_driver"), &driver));
    CHECK(dlclose(plugin));
    /* This fails unless the driver is gone, and keeps it from coming back to the same place. */
    EXPECT(mmap(driver.dli_fbase, 3 * 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != MAP_FAILED);
  }
}
