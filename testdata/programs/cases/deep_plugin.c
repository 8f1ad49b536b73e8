/* A library for RTLD_DEEPBIND. It finds the driver as it is loaded if EARLY is defined,
 * and has a function that its host has too. */
#include <dlfcn.h>
#include <sim_program.h>

static __typeof__(&cuStreamSynchronize) synchronize = cuStreamSynchronize;

#ifdef EARLY
__attribute__((constructor)) static void find_driver(void) { synchronize = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuStreamSynchronize"); }
#endif

const char *whose(void) { return "the plugin's"; }

SITE void play(CUfunction kernel) {
  LAUNCH(kernel, 1, 32, NULL, 8);
  CHECK(synchronize(NULL));
}

const char *plugin_run(void) {
  use_device(0);
  CUfunction heavy = find_kernel(load_module(SIM_PTX_HEADER SIM_PTX_KERNEL("heavy")), "heavy");
  for (int round = 0; round < 5; round++) play(heavy);
  return whose();
}
