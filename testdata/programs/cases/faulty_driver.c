/* Preloaded in front of the simulated driver, for what that never does. */
#include <dlfcn.h>
#include <sim_cuda.h>
#include <stdlib.h>

#define NEXT(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

#ifdef ASSERTS
CUresult cuCtxSynchronize(void) {
  static int calls;
  CUresult result = NEXT(cuCtxSynchronize)();
  return ++calls == 2 ? 710 : result;
}
#else
/* The real driver spins while its queue is full. */
CUresult cuLaunchKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height, unsigned depth,
                        unsigned shared_bytes, CUstream stream, void **arguments, void **extra) {
  static volatile int calls;
  for (calls++; calls > 100;) {}
  return NEXT(cuLaunchKernel)(function, x, y, z, width, height, depth, shared_bytes, stream, arguments, extra);
}
#endif
