/* Another tool's preloaded library, which counts launches. It finds the driver
 * with RTLD_NEXT, or with BY_HANDLE in a handle. With HOOK_DLSYM it also answers lookups. */
#include <dlfcn.h>
#include <sim_cuda.h>
#include <stdio.h>
#include <string.h>

static int launches;

static void *real_dlsym(void *handle, const char *name) {
#ifdef HOOK_DLSYM
  /* The first versions on x86-64 and on arm64. */
  __typeof__(&dlsym) next = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5") ?: dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
#else
  __typeof__(&dlsym) next = dlsym;
#endif
  void *volatile address = next(handle, name);
  return address;
}

static CUresult count_launch(SIM_LAUNCH, void **extra) {
#ifdef BY_HANDLE
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
#else
  void *driver = RTLD_NEXT;
#endif
  __typeof__(&cuLaunchKernel) next = real_dlsym(driver, "cuLaunchKernel");
  CUresult result = next(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, arguments, extra);
  launches++;
  return result;
}

__typeof__(cuLaunchKernel) cuLaunchKernel __attribute__((alias("count_launch")));

#ifdef HOOK_DLSYM
void *dlsym(void *handle, const char *name) {
  return strcmp(name, "cuLaunchKernel") == 0 ? (void *)count_launch : real_dlsym(handle, name);
}
#endif

__attribute__((destructor)) static void report(void) {
  if (launches) printf("the other interposer saw %d launches\n", launches);
}
