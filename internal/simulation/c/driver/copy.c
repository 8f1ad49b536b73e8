/* Copies, and which of them block. */
#include "entry.h"

/* A smaller upload from pageable memory fits the driver's staging buffers, and returns at once. */
enum { BLOCKING_UPLOAD = 4 << 20 };

static bool blocks(const struct operation *copy) {
  const struct region *to = &copy->transfer.to, *from = &copy->transfer.from;
  if (!copy->transfer.async) return on_host(to) || on_host(from);
  if (to->kind == PAGEABLE || (on_host(to) && on_host(from))) return true;
  return from->kind == PAGEABLE && extent_bytes(copy->transfer.extent) >= BLOCKING_UPLOAD;
}

static CUresult submit(struct region to, struct region from, struct extent extent, struct route route) {
  RESOLVE_STREAM(stream, route.stream, route.per_thread);
  if (!extent_bytes(extent)) return CUDA_SUCCESS;
  struct operation copy = {COPY, .transfer = {to, from, extent, .async = route.async}};
  TRY(transfer_check(&copy));
  if (!route.async) TRY(capture_forbid(stream));
  struct work *work;
  TRY(stream_prepare(stream, &copy, &work));
  if (!work) return CUDA_SUCCESS;
  bool pageable = copy.transfer.to.kind == PAGEABLE || copy.transfer.from.kind == PAGEABLE, blocking = blocks(&copy);
  if (pageable && !blocking && work->unmet) transfer_stage(work);
  stream_commit(stream, work);
  if (blocking) work_await(work_retain(work));
  return CUDA_SUCCESS;
}

static CUresult copy_bytes(uintptr_t to, uintptr_t from, size_t bytes, struct route route) {
  return submit((struct region){.first = (char *)to}, (struct region){.first = (char *)from},
                (struct extent){bytes, 1, 1}, route);
}

/* One end of a 2D or 3D copy, as the caller describes it. */
struct end {
  CUmemorytype type;
  const void *host;
  CUdeviceptr device;
  CUarray array;
  size_t pitch, x, y, z, rows;
};
#define END(copy, side, ...) \
  ((struct end){copy->side##MemoryType, copy->side##Host, copy->side##Device, copy->side##Array, copy->side##Pitch, \
                copy->side##XInBytes, copy->side##Y, __VA_ARGS__})

static CUresult to_region(struct end end, struct region *region) {
  *region = (struct region){.row_pitch = end.pitch};
  switch (end.type) {
    case CU_MEMORYTYPE_HOST: region->first = (char *)end.host; break;
    case CU_MEMORYTYPE_DEVICE:
    case CU_MEMORYTYPE_UNIFIED: region->first = (char *)end.device; break;
    case CU_MEMORYTYPE_ARRAY: TRY(array_region(end.array, region)); break;
    default: return CUDA_ERROR_INVALID_VALUE;
  }
  region->layer_pitch = region->row_pitch * end.rows;
  region->first += end.z * region->layer_pitch + end.y * region->row_pitch + end.x;
  return CUDA_SUCCESS;
}

static CUresult copy_box(struct end to_end, struct end from_end, struct extent extent, struct route route) {
  struct region to, from;
  TRY(to_region(to_end, &to));
  TRY(to_region(from_end, &from));
  return submit(to, from, extent, route);
}

static CUresult copy_2d(const CUDA_MEMCPY2D *copy, struct route route) {
  if (!copy) return CUDA_ERROR_INVALID_VALUE;
  return copy_box(END(copy, dst, 0, 0), END(copy, src, 0, 0), (struct extent){copy->WidthInBytes, copy->Height, 1}, route);
}

static CUresult copy_3d(const CUDA_MEMCPY3D *copy, struct route route) {
  if (!copy) return CUDA_ERROR_INVALID_VALUE;
  return copy_box(END(copy, dst, copy->dstZ, copy->dstHeight), END(copy, src, copy->srcZ, copy->srcHeight),
                  (struct extent){copy->WidthInBytes, copy->Height, copy->Depth}, route);
}

static CUresult copy_peer(SIM_PEER_COPY, struct route route) {
  return check_context(to_context) ?: check_context(from_context) ?: copy_bytes(to, from, bytes, route);
}

static CUresult copy_batch(SIM_BATCH_COPY, size_t *failed, struct route route) {
  if (failed) *failed = SIZE_MAX;
  if (!to || !from || !bytes || !count || !attributes || !attribute_starts || !attribute_count)
    return CUDA_ERROR_INVALID_VALUE;
  RESOLVE_STREAM(stream, route.stream, route.per_thread);
  if (stream == stream->context->legacy) return CUDA_ERROR_INVALID_VALUE;
  for (size_t i = 0; i < count; i++) {
    CUresult result = copy_bytes(to[i], from[i], bytes[i], route);
    if (result && failed) *failed = i;
    TRY(result);
  }
  return CUDA_SUCCESS;
}

#define LINEAR_COPIES(blocking_name, async_name, to_type, from_type)                   \
  ENTRY_PTDS(blocking_name, (to_type to, from_type from, size_t bytes),                \
             copy_bytes((uintptr_t)to, (uintptr_t)from, bytes, BLOCKING))              \
  ENTRY_PTSZ(async_name, (to_type to, from_type from, size_t bytes, CUstream stream), \
             copy_bytes((uintptr_t)to, (uintptr_t)from, bytes, ASYNC))
LINEAR_COPIES(cuMemcpy, cuMemcpyAsync, CUdeviceptr, CUdeviceptr)
LINEAR_COPIES(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, CUdeviceptr, const void *)
LINEAR_COPIES(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, void *, CUdeviceptr)
LINEAR_COPIES(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, CUdeviceptr, CUdeviceptr)

ENTRY_PTDS(cuMemcpy2D_v2, (const CUDA_MEMCPY2D *copy), copy_2d(copy, BLOCKING))
ENTRY_PTSZ(cuMemcpy2DAsync_v2, (const CUDA_MEMCPY2D *copy, CUstream stream), copy_2d(copy, ASYNC))
ENTRY_PTDS(cuMemcpy3D_v2, (const CUDA_MEMCPY3D *copy), copy_3d(copy, BLOCKING))
ENTRY_PTSZ(cuMemcpy3DAsync_v2, (const CUDA_MEMCPY3D *copy, CUstream stream), copy_3d(copy, ASYNC))
ENTRY_PTDS(cuMemcpyPeer, (SIM_PEER_COPY), copy_peer(to, to_context, from, from_context, bytes, BLOCKING))
ENTRY_PTSZ(cuMemcpyPeerAsync, (SIM_PEER_COPY, CUstream stream), copy_peer(to, to_context, from, from_context, bytes, ASYNC))
ENTRY_PTSZ(cuMemcpyBatchAsync, (SIM_BATCH_COPY, size_t *failed, CUstream stream),
           copy_batch(to, from, bytes, count, attributes, attribute_starts, attribute_count, failed, ASYNC))
ENTRY_PTSZ(cuMemcpyBatchAsync_v2, (SIM_BATCH_COPY, CUstream stream),
           copy_batch(to, from, bytes, count, attributes, attribute_starts, attribute_count, NULL, ASYNC))
