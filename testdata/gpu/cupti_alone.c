/* The least that timing the GPU can cost: CUPTI's records of kernels, copies and
 * memsets, thrown away. The driver loads this from CUDA_INJECTION64_PATH. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { BUFFER_SIZE = 1 << 20, MEMCPY = 1, MEMSET = 2, CONCURRENT_KERNEL = 10 };

static void lend(uint8_t **buffer, size_t *size, size_t *max_records) {
  *buffer = malloc(*size = BUFFER_SIZE);
  *max_records = 0;
}

static void take_back(void *context, uint32_t stream, uint8_t *buffer) {
  (void)context, (void)stream;
  free(buffer);
}

int InitializeInjection(void) {
  void *cupti = dlopen("libcupti.so.13", RTLD_NOW) ?: dlopen("libcupti.so.12", RTLD_NOW);
  int (*register_callbacks)(void *, void *) = cupti ? dlsym(cupti, "cuptiActivityRegisterCallbacks") : NULL;
  int (*enable)(int) = cupti ? dlsym(cupti, "cuptiActivityEnable") : NULL;
  if (!enable || register_callbacks(lend, take_back) || enable(CONCURRENT_KERNEL) || enable(MEMCPY) || enable(MEMSET)) {
    fputs("CUPTI did not start\n", stderr);
    exit(1);
  }
  return 1;
}
