/* Bytes really move, and the driver knows each kind of memory. */
#include "check.h"

static void expect_bytes(CUdeviceptr device, const char *want, size_t bytes) {
  char got[64] = {0};
  CHECK(cuMemcpyDtoH_v2(got, device, bytes));
  fprintf(stderr, "got %s, want %s\n", got, want);
  EXPECT(memcmp(got, want, bytes), ==, 0);
}

TEST(linear_copies_and_memsets_move_bytes) {
  CUdeviceptr device = device_memory(16);
  CHECK(cuMemsetD16_v2(device, 'b' << 8 | 'a', 7));
  CHECK(cuMemcpyHtoDAsync_v2(device + 1, "XYZ", 3, gpu.blocking));
  CHECK(cuMemcpyDtoD_v2(device + 8, device + 1, 2));
  CHECK(cuMemsetD2D8_v2(device, 4, '.', 1, 2));
  expect_bytes(device, ".XYZ.babXYabab", 14);

  CUmemcpyAttributes attributes = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
  CHECK(cuMemcpyBatchAsync_v2((CUdeviceptr[]){device, device + 2}, (CUdeviceptr[]){(uintptr_t)"12", (uintptr_t)"3"},
                              (size_t[]){2, 1}, 2, &attributes, &(size_t){0}, 1, gpu.blocking));
  expect_bytes(device, "123Z", 4);
  EXPECT(cuMemcpyDtoD_v2(device + 8, device, 9), ==, CUDA_ERROR_INVALID_VALUE);
}

TEST(box_copies_follow_pitches_and_offsets) {
  CUarray array;
  CUdeviceptr device = device_memory(8);
  CHECK(cuMemcpy3D_v2(&(CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = "....ab.cd....ef.gh",
                                       .srcXInBytes = 1, .srcY = 1, .srcPitch = 3, .srcHeight = 3,
                                       .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = device, .dstPitch = 2,
                                       .dstHeight = 2, .WidthInBytes = 2, .Height = 2, .Depth = 2}));
  expect_bytes(device, "abcdefgh", 8);

  CHECK(cuArrayCreate_v2(&array, &(CUDA_ARRAY_DESCRIPTOR){4, 2, CU_AD_FORMAT_UNSIGNED_INT8, 1}));
  CHECK(cuMemcpy2D_v2(&(CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = device, .srcPitch = 4,
                                       .dstMemoryType = CU_MEMORYTYPE_ARRAY, .dstArray = array, .WidthInBytes = 4, .Height = 2}));
  CHECK(cuMemcpy2D_v2(&(CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_ARRAY, .srcArray = array, .srcXInBytes = 3,
                                       .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = device, .dstPitch = 1,
                                       .WidthInBytes = 1, .Height = 2}));
  expect_bytes(device, "dhcd", 4);
}

TEST(a_delayed_upload_reads_pinned_memory_late_and_pageable_memory_at_once) {
  CUdeviceptr device = device_memory(2);
  char *pinned = pinned_memory(1), pageable = *pinned = 'e';
  sem_t *gate = hold(gpu.blocking);
  CHECK(cuMemcpyHtoDAsync_v2(device, pinned, 1, gpu.blocking));
  CHECK(cuMemcpyHtoDAsync_v2(device + 1, &pageable, 1, gpu.blocking));
  *pinned = pageable = 'L';
  sem_post(gate);
  expect_bytes(device, "Le", 2);
}

static void expect_kind(CUdeviceptr address, unsigned want_type, unsigned want_managed) {
  unsigned type = 9, managed = 9;
  CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED};
  CHECK(cuPointerGetAttributes(2, attributes, (void *[]){&type, &managed}, address));
  EXPECT(type, ==, want_type);
  EXPECT(managed, ==, want_managed);
}

TEST(pointers_tell_their_kind) {
  CUdeviceptr device = device_memory(100), managed;
  CHECK(cuMemAllocManaged(&managed, 100, CU_MEM_ATTACH_GLOBAL));
  expect_kind((CUdeviceptr)&device, 0, 0);
  expect_kind((CUdeviceptr)pinned_memory(100) + 99, 1, 0);
  expect_kind(device + 99, 2, 0);
  expect_kind(device + 100, 0, 0);
  expect_kind(managed, 2, 1);
  CHECK(cuMemFree_v2(device));
  expect_kind(device, 0, 0);
  EXPECT(cuMemFree_v2(device), ==, CUDA_ERROR_INVALID_VALUE);
}

TEST(virtual_memory_aliases_and_never_waits) {
  enum { PAGE = 2 << 20 };
  CUmemLocation location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  CUmemGenericAllocationHandle memory;
  CUdeviceptr address;
  spin(gpu.a, FOREVER);
  CHECK(cuMemCreate(&memory, PAGE, &(CUmemAllocationProp){CU_MEM_ALLOCATION_TYPE_PINNED, .location = location}, 0));
  CHECK(cuMemAddressReserve(&address, 2 * PAGE, 0, 0, 0));
  CHECK(cuMemMap(address, PAGE, 0, memory, 0));
  CHECK(cuMemMap(address + PAGE, PAGE, 0, memory, 0));
  CHECK(cuMemRelease(memory));
  CHECK(cuMemSetAccess(address, 2 * PAGE, &(CUmemAccessDesc){location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1));
  CHECK(cuMemcpyHtoD_v2(address + PAGE - 2, "wrap", 4));
  expect_bytes(address, "ap", 2);
  expect_kind(address + PAGE, 2, 0);
  CHECK(cuMemUnmap(address, 2 * PAGE));
  expect_kind(address + PAGE, 0, 0);
  CHECK(cuMemAddressFree(address, 2 * PAGE));
}
