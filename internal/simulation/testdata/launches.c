/* Usage: launches COUNT [cupti]. Launches empty kernels, for benchmarks. */
#include <sim_cupti.h>
#include <sim_program.h>

enum { BUFFER_BYTES = 1 << 16, LAUNCH_CBID = 307 };

static void request(uint8_t **buffer, size_t *size, size_t *max_records) {
  *buffer = malloc(*size = BUFFER_BYTES);
  *max_records = 0;
}

static void complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t used) {
  (void)context, (void)stream, (void)size, (void)used;
  free(buffer);
}

int main(int argc, char **argv) {
  if (argc > 2) {
    CHECK(cuptiActivityRegisterCallbacks(request, complete));
    CHECK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    CHECK(cuptiActivityEnableDriverApi(LAUNCH_CBID, 1));
  }
  use_device(0);
  CUfunction kernel = find_kernel(load_module(SIM_PTX_HEADER SIM_PTX_KERNEL("empty")), "empty");
  CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
  for (long left = atol(argv[1]); left > 0; left--) LAUNCH(kernel, 1, 32, stream, 0);
  CHECK(cuCtxSynchronize());
}
