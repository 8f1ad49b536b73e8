/* CUDA arrays, kept as plain rows. */
#include "entry.h"

struct array {
  void *first;
  size_t row_bytes;
};

static CUresult create(CUarray *handle, const CUDA_ARRAY_DESCRIPTOR *shape) {
  if (!handle || !shape) return CUDA_ERROR_INVALID_VALUE;
  size_t element = shape->Format == CU_AD_FORMAT_UNSIGNED_INT8 ? 1 : shape->Format == CU_AD_FORMAT_FLOAT ? 4 : 0;
  size_t row_bytes = element * shape->NumChannels * shape->Width;
  void *first;
  TRY(memory_allocate(&first, row_bytes * MAX(shape->Height, 1), ARRAY, ALLOCATED, current_context()->device));
  return GIVE(handle, handle_new(ARRAY_HANDLE, NEW(struct array, first, row_bytes)));
}

static CUresult destroy(CUarray handle) {
  RESOLVE(struct array, array, handle, ARRAY_HANDLE);
  TRY(memory_free(array->first, ALLOCATED));
  free(array);
  handle_free(handle);
  return CUDA_SUCCESS;
}

CUresult array_region(CUarray handle, struct region *region) {
  RESOLVE(struct array, array, handle, ARRAY_HANDLE);
  region->first = array->first;
  region->row_pitch = array->row_bytes;
  return CUDA_SUCCESS;
}

ENTRY(cuArrayCreate_v2, CONTEXT, (CUarray *array, const CUDA_ARRAY_DESCRIPTOR *shape), create(array, shape))
ENTRY(cuArrayDestroy, CONTEXT, (CUarray array), destroy(array))
