/* Preloaded in front of the simulated driver. After fail_with, calls return that error, as after a GPU fault. */
#include <dlfcn.h>
#include <sim_cuda.h>

static CUresult fault;

void fail_with(int error) { fault = error; }

#define NEXT(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

CUresult cuCtxSynchronize(void) { return fault ? fault : NEXT(cuCtxSynchronize)(); }
CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size) { return fault ? fault : NEXT(cuMemAlloc_v2)(address, size); }
