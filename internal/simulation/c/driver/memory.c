/* Allocation. Device memory is host memory that the driver knows to be the device's. */
#include <search.h>

#include "entry.h"

enum { ALIGNMENT = 256 };

/* Pinning is slow, but waits for nothing. */
enum { PINNING_TIME = 300 * MICROSECOND, PINNING_BYTES_PER_NS = 4 };

/* Allocations never overlap, so treating overlap as equality finds the one around an address. */
static int compare_ranges(const void *left, const void *right) {
  const struct allocation *a = left, *b = right;
  return a->first + a->bytes <= b->first ? -1 : b->first + b->bytes <= a->first;
}

struct allocation *allocation_overlapping(const void *first, size_t bytes) {
  void *node = tfind(&(struct allocation){.first = (char *)first, .bytes = bytes}, &driver.allocations, compare_ranges);
  return node ? *(struct allocation **)node : NULL;
}

void allocation_add(void *first, size_t bytes, enum memory_kind kind, enum source source, int device) {
  struct allocation *allocation = NEW(struct allocation, first, bytes, kind, source, device, current_context());
  allocated(tsearch(allocation, &driver.allocations, compare_ranges));
}

void allocation_remove(struct allocation *allocation) {
  tdelete(allocation, &driver.allocations, compare_ranges);
  free(allocation);
}

static struct allocation *allocation_starting(const void *first, enum source source) {
  struct allocation *allocation = allocation_overlapping(first, 1);
  return allocation && allocation->first == first && allocation->source == source ? allocation : NULL;
}

CUresult memory_allocate(void **first, size_t bytes, enum memory_kind kind, enum source source, int device) {
  if (!first || !bytes) return CUDA_ERROR_INVALID_VALUE;
  if (posix_memalign(first, ALIGNMENT, bytes)) return CUDA_ERROR_OUT_OF_MEMORY;
  allocation_add(*first, bytes, kind, source, device);
  return CUDA_SUCCESS;
}

CUresult memory_free(void *first, enum source source) {
  if (!allocation_starting(first, source)) return CUDA_ERROR_INVALID_VALUE;
  TRY((source == ALLOCATED ? context_await_holding : context_await)(current_context()));
  /* Another thread may have freed it during the wait. */
  struct allocation *allocation = allocation_starting(first, source);
  if (!allocation) return CUDA_ERROR_INVALID_VALUE;
  allocation_remove(allocation);
  if (source != REGISTERED) free(first);
  return CUDA_SUCCESS;
}

static CUresult allocate_device(CUdeviceptr *address, size_t bytes, enum memory_kind kind) {
  void *first;
  if (!address) return CUDA_ERROR_INVALID_VALUE;
  TRY(memory_allocate(&first, bytes, kind, ALLOCATED, current_context()->device));
  return GIVE(address, (CUdeviceptr)first);
}

static CUresult allocate_async(CUdeviceptr *address, size_t bytes, CUstream handle, bool per_thread) {
  RESOLVE_STREAM(stream, handle, per_thread);
  TRY(capture_forbid(stream));
  void *first;
  if (!address) return CUDA_ERROR_INVALID_VALUE;
  TRY(memory_allocate(&first, bytes, DEVICE, POOLED, stream->context->device));
  return GIVE(address, (CUdeviceptr)first);
}

/* The bytes are kept until the stream's earlier copies have been carried out. */
static CUresult free_async(void *first, CUstream handle, bool per_thread) {
  RESOLVE_STREAM(stream, handle, per_thread);
  TRY(capture_forbid(stream));
  struct work *work;
  TRY(stream_prepare(stream, &(struct operation){.kind = MARK}, &work));
  struct allocation *allocation = allocation_starting(first, POOLED) ?: allocation_starting(first, ALLOCATED);
  CUresult result = allocation || !first ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
  if (allocation) {
    allocation_remove(allocation);
    work->garbage = first;
  }
  stream_commit(stream, work);
  return result;
}

static CUresult free_device(void *first) {
  if (!first) return CUDA_SUCCESS;
  struct allocation *pooled = allocation_starting(first, POOLED);
  if (!pooled) return memory_free(first, ALLOCATED);
  /* This does not wait, but copies may still be queued behind a host function. */
  allocation_remove(pooled);
  int64_t now = now_ns();
  struct work *idle = work_new_mark(now);
  idle->garbage = first;
  context_order(idle, current_context(), false, now);
  work_commit(idle, NULL);
  work_release(idle);
  return CUDA_SUCCESS;
}

static CUresult pin(size_t bytes) {
  pause_until(now_ns() + PINNING_TIME + bytes / PINNING_BYTES_PER_NS);
  return CUDA_SUCCESS;
}

static CUresult allocate_host(void **first, size_t bytes) {
  return memory_allocate(first, bytes, PINNED, HOST_ALLOCATED, current_context()->device) ?: pin(bytes);
}

static CUresult register_host(void *first, size_t bytes) {
  if (!first || !bytes) return CUDA_ERROR_INVALID_VALUE;
  if (allocation_overlapping(first, bytes)) return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
  allocation_add(first, bytes, PINNED, REGISTERED, current_context()->device);
  return pin(bytes);
}

static CUresult get_attribute(CUpointer_attribute attribute, void *value, const struct allocation *found) {
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: return GIVE((CUcontext *)value, found ? found->context : NULL);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return GIVE((unsigned *)value, found && found->kind == MANAGED);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return GIVE((int *)value, found ? found->device : -2);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return GIVE((unsigned *)value, !found ? 0 : found->kind == PINNED ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    default: return CUDA_ERROR_INVALID_VALUE;
  }
}

static CUresult get_attributes(unsigned count, CUpointer_attribute *attributes, void **values, void *address) {
  if (!count || !attributes || !values) return CUDA_ERROR_INVALID_VALUE;
  const struct allocation *found = allocation_overlapping(address, 1);
  for (unsigned i = 0; i < count; i++) TRY(get_attribute(attributes[i], values[i], found));
  return CUDA_SUCCESS;
}

ENTRY(cuMemAlloc_v2, CONTEXT, (CUdeviceptr *address, size_t bytes), allocate_device(address, bytes, DEVICE))
ENTRY(cuMemAllocManaged, CONTEXT, (CUdeviceptr *address, size_t bytes, unsigned flags UNUSED),
      allocate_device(address, bytes, MANAGED))
ENTRY(cuMemFree_v2, CONTEXT, (CUdeviceptr address), free_device((void *)address))
ENTRY_PTSZ(cuMemAllocAsync, (CUdeviceptr *address, size_t bytes, CUstream stream),
           allocate_async(address, bytes, stream, per_thread))
ENTRY_PTSZ(cuMemFreeAsync, (CUdeviceptr address, CUstream stream), free_async((void *)address, stream, per_thread))
ENTRY(cuMemAllocHost_v2, CONTEXT, (void **address, size_t bytes), allocate_host(address, bytes))
ENTRY(cuMemHostAlloc, CONTEXT, (void **address, size_t bytes, unsigned flags UNUSED), allocate_host(address, bytes))
ENTRY(cuMemFreeHost, CONTEXT, (void *address), address ? memory_free(address, HOST_ALLOCATED) : CUDA_SUCCESS)
ENTRY(cuMemHostRegister_v2, CONTEXT, (void *address, size_t bytes, unsigned flags UNUSED), register_host(address, bytes))
ENTRY(cuMemHostUnregister, CONTEXT, (void *address),
      allocation_starting(address, REGISTERED) ? memory_free(address, REGISTERED) : CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED)
ENTRY(cuPointerGetAttributes, LOCK, (unsigned count, CUpointer_attribute *attributes, void **values, CUdeviceptr address),
      get_attributes(count, attributes, values, (void *)address))
