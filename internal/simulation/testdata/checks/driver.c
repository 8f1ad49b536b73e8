/* Look-ups, devices, contexts, modules and the life of a process. */
#include <sys/wait.h>

#include "check.h"

static void *look_up(const char *name, int version, int flags, int want_outcome) {
  void *address = &address;
  int outcome;
  CHECK(cuGetProcAddress_v2(name, &address, version, flags, &outcome));
  EXPECT(outcome, ==, want_outcome);
  return address;
}

TEST_BEFORE_INIT(lookup_selects_the_symbols_that_hardware_does) {
  static const struct {
    const char *base;
    int version, flags;
    const char *symbol;
  } cases[] = {
      {"cuLaunchKernel", 12000, 0, "cuLaunchKernel"},
      {"cuLaunchKernel", 13000, 2, "cuLaunchKernel_ptsz"},
      {"cuCtxSynchronize", 12000, 2, "cuCtxSynchronize"},
      {"cuCtxSynchronize", 13000, 0, "cuCtxSynchronize_v2"},
      {"cuMemcpyBatchAsync", 13000, 2, "cuMemcpyBatchAsync_v2_ptsz"},
      {"cuMemcpyDtoH", 12000, 0, "cuMemcpyDtoH_v2"},
      {"cuMemcpyDtoH", 12000, 2, "cuMemcpyDtoH_v2_ptds"},
      {"cuGetProcAddress", 12000, 0, "cuGetProcAddress_v2"},
      {"cuGraphInstantiate", 13000, 0, "cuGraphInstantiate_v2"},
      {"cuCtxCreate", 12000, 0, "cuCtxCreate_v3"},
      {"cuCtxCreate", 13000, 2, "cuCtxCreate_v4"},
      {"cuSimulatedAdd", 13000, 0, "cuSimulatedAdd"},
  };
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    Dl_info found;
    EXPECT_TRUE(dladdr(look_up(cases[i].base, cases[i].version, cases[i].flags, CU_GET_PROC_ADDRESS_SUCCESS), &found));
    fprintf(stderr, "got %s, want %s\n", found.dli_sname, cases[i].symbol);
    EXPECT(strcmp(found.dli_sname, cases[i].symbol), ==, 0);
  }
  EXPECT_TRUE(!look_up("cuMemcpyBatchAsync", 12000, 0, CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT));
  EXPECT_TRUE(!look_up("cuNoSuchThing", 13000, 0, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND));
}

/* Stands for a preloaded wrapper, which a look-up must not return. */
CUresult cuSimulatedAdd(int a, int b, int *sum) { return *sum = a - b; }

TEST_BEFORE_INIT(lookup_ignores_interposed_symbols) {
  __typeof__(cuSimulatedAdd) *add = look_up("cuSimulatedAdd", 13000, 0, CU_GET_PROC_ADDRESS_SUCCESS);
  int sum;
  CHECK(add(2, 3, &sum));
  EXPECT(sum, ==, 5);
}

TEST_BEFORE_INIT(devices_follow_the_switch) {
  int count, version;
  CHECK(cuDriverGetVersion(&version));
  EXPECT(version, ==, 13000);
  EXPECT(cuDeviceGetCount(&count), ==, CUDA_ERROR_NOT_INITIALIZED);
  setenv("GPUBLAME_SIM_DEVICES", "many", 1);
  EXPECT(cuInit(0), ==, CUDA_ERROR_INVALID_VALUE);
  setenv("GPUBLAME_SIM_DEVICES", "0", 1);
  EXPECT(cuInit(0), ==, CUDA_ERROR_NO_DEVICE);
  setenv("GPUBLAME_SIM_DEVICES", "3", 1);
  CHECK(cuInit(0));
  CHECK(cuDeviceGetCount(&count));
  EXPECT(count, ==, 3);
  CUuuid uuid;
  CHECK(cuDeviceGetUuid_v2(&uuid, 2));
  EXPECT(memcmp(uuid.bytes, "gpublame-sim\0\0\0\2", 16), ==, 0);
  EXPECT(cuDeviceGetUuid(&uuid, 3), ==, CUDA_ERROR_INVALID_DEVICE);
}

TEST(contexts_stack_and_do_not_wait_for_each_other) {
  spin(gpu.blocking, FOREVER);
  CUcontext created, current;
  CHECK(cuCtxCreate_v4(&created, NULL, 0, 0));
  CHECK(cuCtxGetCurrent(&current));
  EXPECT_TRUE(current == created);
  CHECK(cuCtxSynchronize());
  CHECK(cuStreamSynchronize(NULL));
  EXPECT(cuLaunchKernel(gpu.spin, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL), ==, CUDA_ERROR_INVALID_HANDLE);
  CHECK(cuCtxDestroy_v2(created));
  EXPECT(cuCtxSynchronize_v2(created), ==, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  CHECK(cuCtxPopCurrent_v2(&current));
  EXPECT_TRUE(current == gpu.context);
  EXPECT(cuCtxSynchronize(), ==, CUDA_ERROR_INVALID_CONTEXT);
}

TEST(functions_and_kernels_have_names_of_their_own_kind) {
  const char *name;
  CUkernel kernel = library_kernel();
  CHECK(cuFuncGetName(&name, gpu.spin));
  EXPECT(strcmp(name, "spin"), ==, 0);
  CHECK(cuKernelGetName(&name, kernel));
  EXPECT(strcmp(name, "other"), ==, 0);
  EXPECT(cuKernelGetName(&name, (CUkernel)gpu.spin), ==, CUDA_ERROR_INVALID_HANDLE);
  EXPECT(cuFuncGetName(&name, (CUfunction)kernel), ==, CUDA_ERROR_INVALID_HANDLE);
}

TEST(bad_arguments_are_errors) {
  CUmodule module;
  CUfunction function;
  void *arguments[] = {&(uint64_t){0}};
  EXPECT(cuModuleLoadData(&module, "not PTX"), ==, CUDA_ERROR_INVALID_IMAGE);
  EXPECT(cuModuleGetFunction(&function, load_module(PTX), "spi"), ==, CUDA_ERROR_NOT_FOUND);
  EXPECT(cuLaunchKernel(gpu.spin, 0, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL), ==, CUDA_ERROR_INVALID_VALUE);
  EXPECT(cuLaunchKernel(gpu.spin, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL), ==, CUDA_ERROR_INVALID_VALUE);
  EXPECT(cuLaunchKernelEx(NULL, gpu.spin, arguments, NULL), ==, CUDA_ERROR_INVALID_VALUE);
  EXPECT(cuLaunchCooperativeKernel(gpu.spin, 9999, 1, 1, 512, 1, 1, 0, NULL, arguments), ==,
         CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
  EXPECT(cuStreamCreate(NULL, 0), ==, CUDA_ERROR_INVALID_VALUE);
  EXPECT(cuEventQuery(NULL), ==, CUDA_ERROR_INVALID_HANDLE);
  CHECK(cuStreamDestroy_v2(gpu.a));
  EXPECT(cuStreamSynchronize(gpu.a), ==, CUDA_ERROR_INVALID_HANDLE);
}

static int in_child(void (*run)(void)) {
  int status;
  pid_t child = fork();
  if (!child) {
    run();
    _exit(0);
  }
  waitpid(child, &status, 0);
  return status;
}

static void use_gpu(void) {
  set_up_gpu();
  sem_post(hold(gpu.a));
  spin(gpu.a, 1);
  CHECK(cuCtxSynchronize());
}

static void expect_no_driver(void) {
  EXPECT(cuInit(0), ==, CUDA_ERROR_NOT_INITIALIZED);
  EXPECT(cuCtxSynchronize(), ==, CUDA_ERROR_NOT_INITIALIZED);
}

TEST_BEFORE_INIT(a_child_has_the_driver_only_if_forked_before_init) {
  look_up("cuInit", 13000, 0, CU_GET_PROC_ADDRESS_SUCCESS);
  EXPECT(in_child(use_gpu), ==, 0);
  use_gpu();
  EXPECT(in_child(expect_no_driver), ==, 0);
}
