/* With LIBRARY, one function of a cuBLAS. Without, a program that calls it inside NVTX ranges. */
#include <sim_program.h>

int cublasSscal_v2(void *handle, int n, const float *alpha, float *x, int stride);

#ifdef LIBRARY
int cublasSscal_v2(void *handle, int n, const float *alpha, float *x, int stride) {
  enum { INVALID_VALUE = 7 };
  return n < 0 || !handle || stride != 1 ? INVALID_VALUE : cuMemsetD32_v2((CUdeviceptr)x, *alpha, n);
}
#else
#include "nvtx_client.h"

int main(void) {
  nvtx_attach();
  use_device(0);
  float *x = (float *)device_memory(64), *alpha = malloc(sizeof *alpha);
  *alpha = 2.5;
  void *domain = nvtx_domain("mine");
  nvtx_push_wide(L"caf\u00e9");
  nvtx_domain_push(domain, nvtx_register(domain, "registered"));
  CHECK(cublasSscal_v2(&x, 16, alpha, x, 1));
  nvtx_domain_pop(domain);
  nvtx_pop();
  return cublasSscal_v2(&x, -1, &(float){0.1f}, x, 1) != 7;
}
#endif
