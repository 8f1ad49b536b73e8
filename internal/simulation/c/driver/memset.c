/* Memsets of device memory, none of which blocks. */
#include "entry.h"

static CUresult set(CUdeviceptr to, size_t pitch, uint32_t value, uint32_t value_size, size_t count, size_t rows,
                    struct route route) {
  RESOLVE_STREAM(stream, route.stream, route.per_thread);
  if (!count || !rows) return CUDA_SUCCESS;
  struct operation operation = {MEMSET, .transfer = {.to = {.first = (char *)to, .row_pitch = pitch},
                                                     .extent = {count * value_size, rows, 1},
                                                     .value = value,
                                                     .value_size = value_size,
                                                     .async = route.async}};
  TRY(transfer_check(&operation));
  if (operation.transfer.to.kind == PAGEABLE || to % value_size) return CUDA_ERROR_INVALID_VALUE;
  return stream_submit(stream, &operation);
}

#define MEMSETS(bits)                                                                                                 \
  ENTRY_PTDS(cuMemsetD##bits##_v2, (CUdeviceptr to, uint##bits##_t value, size_t count),                              \
             set(to, 0, value, sizeof value, count, 1, BLOCKING))                                                     \
  ENTRY_PTSZ(cuMemsetD##bits##Async, (CUdeviceptr to, uint##bits##_t value, size_t count, CUstream stream),           \
             set(to, 0, value, sizeof value, count, 1, ASYNC))                                                        \
  ENTRY_PTDS(cuMemsetD2D##bits##_v2, (CUdeviceptr to, size_t pitch, uint##bits##_t value, size_t count, size_t rows), \
             set(to, pitch, value, sizeof value, count, rows, BLOCKING))                                              \
  ENTRY_PTSZ(cuMemsetD2D##bits##Async,                                                                                \
             (CUdeviceptr to, size_t pitch, uint##bits##_t value, size_t count, size_t rows, CUstream stream),        \
             set(to, pitch, value, sizeof value, count, rows, ASYNC))
MEMSETS(8)
MEMSETS(16)
MEMSETS(32)
