/* Launches and works before, while and after the library in its argument is loaded. */
#include <dlfcn.h>
#include <sim_program.h>

SITE void work(CUfunction kernel) {
  LAUNCH(kernel, 1, 1, NULL, 0.01);
  COMPUTE(30);
  LAUNCH(kernel, 1, 1, NULL, 0.01);
}

int main(int count, char **arguments) {
  use_device(0);
  CUfunction kernel = find_kernel(load_module(SIM_PTX_HEADER SIM_PTX_KERNEL("work")), "work");
  void *library = count == 2 ? dlopen(arguments[1], RTLD_NOW) : NULL;
  if (!library) return 1;
  work(kernel);
  dlclose(library);
  work(kernel);
  return cuCtxSynchronize();
}
