/* Compiles only if our declarations agree with NVIDIA's headers. */
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>
#include <cudaProfiler.h>
#include <cudaProfilerTypedefs.h>
#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>
#include <cupti_activity.h>
#include <cupti_driver_cbid.h>
#include <cupti_version.h>

#include <sim_cuda.h>
#include <sim_cupti.h>
#include <sim_runtime.h>

typedef __typeof__(&cuSimulatedAdd) PFN_cuSimulatedAdd_v13000;
enum { CUPTI_DRIVER_TRACE_CBID_cuSimulatedAdd };

#define SAME(symbol, type, cbid)                                                               \
  _Static_assert(__builtin_types_compatible_p(__typeof__(&symbol), type), "type of " #symbol); \
  _Static_assert(CUPTI_DRIVER_TRACE_CBID_##symbol == cbid, "id of " #symbol);
#define FUNCTION(base, suffix, since, cbid) SAME(base##suffix, PFN_##base##_v##since, cbid)
#define TWINS(base, suffix, twin, since, cbid, twin_cbid) \
  FUNCTION(base, suffix, since, cbid) SAME(base##suffix##twin, PFN_##base##_v##since, twin_cbid)
#include "functions.h"

int main(void) {}
