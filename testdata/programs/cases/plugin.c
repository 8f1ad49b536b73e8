/* A library that is linked to the driver. LAUNCHER names its launching function,
 * and FRAME sizes that function's frame without changing the length of its code. */
#include <dlfcn.h>
#include <sim_program.h>

#ifndef LAUNCHER
#define LAUNCHER play
#define FRAME 256
#endif

SITE void LAUNCHER(CUfunction kernel, double ms) {
  volatile char frame[FRAME];
  frame[0] = 0;
  LAUNCH(kernel, 1, 32, NULL, ms);
  CHECK(cuStreamSynchronize(NULL) + frame[0]);
}

void plugin_launch(CUfunction kernel) { LAUNCHER(kernel, 0.01); }

void plugin_run(void) {
  use_device(0);
  CUfunction heavy = find_kernel(load_module(SIM_PTX_HEADER SIM_PTX_KERNEL("heavy")), "heavy");
  for (int round = 0; round < 5; round++) LAUNCHER(heavy, 8);
}

void *plugin_look_up(void *handle, const char *name) {
  /* No tail call: the loader goes by its caller. */
  void *volatile address = dlsym(handle, name);
  return address;
}

_Bool load_neighbour(void) {
  void *volatile handle = dlopen("neighbour.so", RTLD_NOW);
  return handle;
}
