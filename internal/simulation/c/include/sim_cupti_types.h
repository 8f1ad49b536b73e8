/* The types and constants of CUPTI's ABI that the simulation uses. Fields that
 * it never fills are folded into padding. */
#pragma once
#ifndef SIM_REAL_TYPES

#include <sim_cuda_types.h>

typedef int CUptiResult, CUpti_ActivityKind, CUpti_ActivityThreadIdType;
typedef uint64_t (*CUpti_TimestampCallbackFunc)(void);
typedef void (*CUpti_BuffersCallbackRequestFunc)(uint8_t **buffer, size_t *size, size_t *max_records);
typedef void (*CUpti_BuffersCallbackCompleteFunc)(CUcontext, uint32_t stream, uint8_t *buffer, size_t size, size_t used);

enum {
  CUPTI_SUCCESS = 0,
  CUPTI_ERROR_INVALID_PARAMETER = 1,
  CUPTI_ERROR_INVALID_OPERATION = 7,
  CUPTI_ERROR_MAX_LIMIT_REACHED = 12,
  CUPTI_ERROR_NOT_INITIALIZED = 15,
  CUPTI_ERROR_INVALID_KIND = 21,
  CUPTI_ERROR_NOT_SUPPORTED = 27,
  CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED = 39,

  CUPTI_ACTIVITY_FLAG_FLUSH_FORCED = 1,
  CUPTI_ACTIVITY_FLAG_MEMCPY_ASYNC = 1,
  CUPTI_ACTIVITY_FLAG_MEMSET_ASYNC = 1,
  CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT = 0,
  CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM = 1,
  CUPTI_ACTIVITY_OBJECT_THREAD = 2,

  CUPTI_ACTIVITY_KIND_MEMCPY = 1,
  CUPTI_ACTIVITY_KIND_MEMSET = 2,
  CUPTI_ACTIVITY_KIND_DRIVER = 4,
  CUPTI_ACTIVITY_KIND_RUNTIME = 5,
  CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL = 10,
  CUPTI_ACTIVITY_KIND_OVERHEAD = 17,
  CUPTI_ACTIVITY_KIND_MEMCPY2 = 22,

  CUPTI_ACTIVITY_OVERHEAD_CUPTI_BUFFER_FLUSH = 0x10000,
  CUPTI_ACTIVITY_OVERHEAD_LAZY_FUNCTION_LOADING = 0x50000,
  CUPTI_ACTIVITY_OVERHEAD_COMMAND_BUFFER_FULL = 0x60000,
  CUPTI_ACTIVITY_OVERHEAD_ACTIVITY_BUFFER_REQUEST = 0x70000,

  CUPTI_ACTIVITY_MEMCPY_KIND_HTOD = 1,
  CUPTI_ACTIVITY_MEMCPY_KIND_DTOH = 2,
  CUPTI_ACTIVITY_MEMCPY_KIND_HTOA = 3,
  CUPTI_ACTIVITY_MEMCPY_KIND_ATOH = 4,
  CUPTI_ACTIVITY_MEMCPY_KIND_ATOA = 5,
  CUPTI_ACTIVITY_MEMCPY_KIND_ATOD = 6,
  CUPTI_ACTIVITY_MEMCPY_KIND_DTOA = 7,
  CUPTI_ACTIVITY_MEMCPY_KIND_DTOD = 8,
  CUPTI_ACTIVITY_MEMCPY_KIND_HTOH = 9,
  CUPTI_ACTIVITY_MEMCPY_KIND_PTOP = 10,

  CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE = 1,
  CUPTI_ACTIVITY_MEMORY_KIND_PINNED = 2,
  CUPTI_ACTIVITY_MEMORY_KIND_DEVICE = 3,
  CUPTI_ACTIVITY_MEMORY_KIND_ARRAY = 4,
  CUPTI_ACTIVITY_MEMORY_KIND_MANAGED = 5,
};

typedef struct {
  _Alignas(8) CUpti_ActivityKind kind;
} CUpti_Activity;

typedef struct {
  CUpti_ActivityKind kind;
  uint8_t unused0[12];
  uint64_t start, end, unused1;
  uint32_t deviceId, contextId, streamId;
  int32_t gridX, gridY, gridZ, blockX, blockY, blockZ;
  uint8_t unused2[16];
  uint32_t correlationId;
  uint64_t unused3;
  const char *name;
  uint8_t unused4[32];
  uint64_t graphNodeId;
  uint32_t unused5, graphId;
  uint8_t unused6[56];
} CUpti_ActivityKernel10;

typedef struct {
  CUpti_ActivityKind kind;
  uint8_t copyKind, srcKind, dstKind, flags;
  uint64_t bytes, start, end;
  uint32_t deviceId, contextId, streamId, correlationId;
  uint8_t unused0[16];
  uint64_t graphNodeId;
  uint32_t graphId, unused1[3];
  uint64_t copyCount;
} CUpti_ActivityMemcpy6;

typedef struct {
  CUpti_ActivityKind kind;
  uint8_t copyKind, srcKind, dstKind, flags;
  uint64_t bytes, start, end;
  uint32_t deviceId, contextId, streamId, srcDeviceId, srcContextId, dstDeviceId, dstContextId, correlationId;
  uint64_t unused0, graphNodeId;
  uint32_t graphId, unused1[3];
} CUpti_ActivityMemcpyPtoP4;

typedef struct {
  CUpti_ActivityKind kind;
  uint32_t value;
  uint64_t bytes, start, end;
  uint32_t deviceId, contextId, streamId, correlationId;
  uint16_t flags, memoryKind;
  uint64_t unused0, graphNodeId;
  uint32_t graphId, unused1[3];
} CUpti_ActivityMemset4;

typedef struct {
  CUpti_ActivityKind kind;
  uint32_t cbid;
  uint64_t start, end;
  uint32_t processId, threadId, correlationId, returnValue;
} CUpti_ActivityAPI;

typedef struct {
  CUpti_ActivityKind kind;
  uint32_t overheadKind, objectKind;
  struct {
    struct {
      uint32_t processId, threadId;
    } pt;
    uint32_t unused;
  } objectId;
  uint64_t start, end;
  uint32_t correlationId, unused[3];
} CUpti_ActivityOverhead3;

#endif
