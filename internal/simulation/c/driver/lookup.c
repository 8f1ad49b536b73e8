/* cuGetProcAddress: the exported symbol that a base name, a version and flags select. */
#include "entry.h"

static const struct variant {
  const char *base;
  int since;
  void *address, *per_thread_address;
} variants[] = {
#define FUNCTION(base, suffix, since, cbid) {#base, since, base##suffix, base##suffix},
#define TWINS(base, suffix, twin, since, cbid, twin_cbid) {#base, since, base##suffix, base##suffix##twin},
#include "functions.h"
};

static CUresult look_up(const char *name, void **address, int version, uint64_t flags,
                        CUdriverProcAddressQueryResult *outcome) {
  if (!name || !address || version > DRIVER_VERSION || flags > CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
    return CUDA_ERROR_INVALID_VALUE;
  bool known = false;
  *address = NULL;
  for (const struct variant *variant = variants; variant < variants + COUNT(variants); variant++) {
    if (strcmp(variant->base, name) != 0) continue;
    known = true;
    if (variant->since <= version)
      *address = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM ? variant->per_thread_address : variant->address;
  }
  if (outcome)
    *outcome = *address ? CU_GET_PROC_ADDRESS_SUCCESS
               : known  ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT
                        : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  return CUDA_SUCCESS;
}

ENTRY(cuGetProcAddress, NOTHING, (const char *name, void **address, int version, uint64_t flags),
      look_up(name, address, version, flags, NULL))
ENTRY(cuGetProcAddress_v2, NOTHING,
      (const char *name, void **address, int version, uint64_t flags, CUdriverProcAddressQueryResult *outcome),
      look_up(name, address, version, flags, outcome))
