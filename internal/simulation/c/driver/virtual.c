/* The virtual-memory calls, on the kernel's own mappings. None waits for the device. */
#include <sys/mman.h>

#include "entry.h"

enum { GRANULARITY = 2 << 20 };

struct physical {
  void *pages;
  size_t bytes;
  int device;
};

static void *map_nothing(void *address, size_t bytes, int flags) {
  return mmap(address, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
}

static CUresult reserve(CUdeviceptr *address, size_t bytes) {
  if (!address || !bytes || bytes % GRANULARITY) return CUDA_ERROR_INVALID_VALUE;
  void *first = map_nothing(NULL, bytes, 0);
  return first == MAP_FAILED ? CUDA_ERROR_OUT_OF_MEMORY : GIVE(address, (CUdeviceptr)first);
}

static CUresult unreserve(void *first, size_t bytes) {
  return allocation_overlapping(first, bytes) || munmap(first, bytes) ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

static CUresult create(CUmemGenericAllocationHandle *handle, size_t bytes, const CUmemAllocationProp *properties) {
  if (!handle || !bytes || bytes % GRANULARITY || !properties) return CUDA_ERROR_INVALID_VALUE;
  TRY(check_device(properties->location.id));
  void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
  return GIVE(handle, (uintptr_t)handle_new(PHYSICAL_MEMORY, NEW(struct physical, pages, bytes, properties->location.id)));
}

static CUresult release(void *handle) {
  RESOLVE(struct physical, physical, handle, PHYSICAL_MEMORY);
  munmap(physical->pages, physical->bytes);
  free(physical);
  handle_free(handle);
  return CUDA_SUCCESS;
}

static CUresult map(void *first, size_t bytes, size_t offset, void *handle) {
  RESOLVE(struct physical, physical, handle, PHYSICAL_MEMORY);
  if (offset || bytes > physical->bytes || allocation_overlapping(first, bytes)) return CUDA_ERROR_INVALID_VALUE;
  /* An old size of 0 asks for a second view of the same shared pages. */
  if (mremap(physical->pages, 0, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, first) == MAP_FAILED)
    return CUDA_ERROR_INVALID_VALUE;
  allocation_add(first, bytes, DEVICE, MAPPED, physical->device);
  return CUDA_SUCCESS;
}

static struct allocation *mapping_in(void *first, size_t bytes) {
  struct allocation *allocation = allocation_overlapping(first, bytes);
  return allocation && allocation->source == MAPPED ? allocation : NULL;
}

static CUresult unmap(void *first, size_t bytes) {
  if (!mapping_in(first, bytes)) return CUDA_ERROR_INVALID_VALUE;
  for (struct allocation *mapping; (mapping = mapping_in(first, bytes)); allocation_remove(mapping))
    map_nothing(mapping->first, mapping->bytes, MAP_FIXED);
  return CUDA_SUCCESS;
}

ENTRY(cuMemGetAllocationGranularity, INIT,
      (size_t *bytes, const CUmemAllocationProp *properties, CUmemAllocationGranularity_flags option UNUSED),
      properties ? GIVE(bytes, GRANULARITY) : CUDA_ERROR_INVALID_VALUE)
ENTRY(cuMemAddressReserve, INIT,
      (CUdeviceptr *address, size_t bytes, size_t alignment UNUSED, CUdeviceptr hint UNUSED, unsigned long long flags UNUSED),
      reserve(address, bytes))
ENTRY(cuMemAddressFree, LOCK, (CUdeviceptr address, size_t bytes), unreserve((void *)address, bytes))
ENTRY(cuMemCreate, LOCK,
      (CUmemGenericAllocationHandle *memory, size_t bytes, const CUmemAllocationProp *properties, unsigned long long flags UNUSED),
      create(memory, bytes, properties))
ENTRY(cuMemRelease, LOCK, (CUmemGenericAllocationHandle memory), release((void *)memory))
ENTRY(cuMemMap, LOCK,
      (CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle memory, unsigned long long flags UNUSED),
      map((void *)address, bytes, offset, (void *)memory))
ENTRY(cuMemUnmap, LOCK, (CUdeviceptr address, size_t bytes), unmap((void *)address, bytes))
ENTRY(cuMemSetAccess, LOCK, (CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access, size_t count),
      access && count && mapping_in((void *)address, bytes) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE)
