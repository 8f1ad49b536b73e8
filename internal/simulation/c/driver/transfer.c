/* What copies and memsets share: their bounds, their duration, and moving the bytes. */
#include "driver.h"

/* Bytes per nanosecond. The first two are an H100's, on PCIe 5. */
enum { PAGEABLE_SPEED = 6, PINNED_SPEED = 40, PEER_SPEED = 200, DEVICE_SPEED = 1000 };

/* Finds what kind of memory a region is, and checks that it stays inside. */
static CUresult locate(struct region *region, struct extent extent) {
  if (!region->first || (extent.rows > 1 && region->row_pitch < extent.width)) return CUDA_ERROR_INVALID_VALUE;
  const struct allocation *allocation = allocation_overlapping(region->first, 1);
  region->kind = allocation ? allocation->kind : PAGEABLE;
  region->device = allocation ? allocation->device : 0;
  size_t left = (extent.layers - 1) * region->layer_pitch + (extent.rows - 1) * region->row_pitch + extent.width;
  /* Only mappings may be crossed, into the one that comes next. */
  for (char *next = region->first; allocation;) {
    size_t room = allocation->first + allocation->bytes - next;
    if (left <= room) break;
    left -= room;
    next += room;
    allocation = allocation->source == MAPPED ? allocation_overlapping(next, 1) : NULL;
    if (!allocation) return CUDA_ERROR_INVALID_VALUE;
  }
  return CUDA_SUCCESS;
}

static size_t speed(const struct region *to, const struct region *from) {
  if (to->kind == PAGEABLE || from->kind == PAGEABLE) return PAGEABLE_SPEED;
  if (on_host(to) || on_host(from)) return PINNED_SPEED;
  return between_devices(to, from) ? PEER_SPEED : DEVICE_SPEED;
}

/* Completes a copy or memset of at least one byte with its kinds of memory and its duration. */
CUresult transfer_check(struct operation *operation) {
  struct region *to = &operation->transfer.to, *from = operation->kind == COPY ? &operation->transfer.from : to;
  struct extent extent = operation->transfer.extent;
  TRY(locate(to, extent));
  TRY(locate(from, extent));
  operation->duration = driver.timing.shortest + extent_bytes(extent) / speed(to, from);
  return CUDA_SUCCESS;
}

static char *row_of(const struct region *region, size_t layer, size_t row) {
  return region->first + layer * region->layer_pitch + row * region->row_pitch;
}

static void fill(char *row, size_t bytes, const void *value, size_t value_size) {
  memcpy(row, value, value_size);
  for (size_t done = value_size; done < bytes; done *= 2) memcpy(row + done, row, MIN(done, bytes - done));
}

void transfer_carry_out(const struct operation *operation) {
  struct extent extent = operation->transfer.extent;
  for (size_t layer = 0; layer < extent.layers; layer++)
    for (size_t row = 0; row < extent.rows; row++) {
      char *to = row_of(&operation->transfer.to, layer, row);
      if (operation->kind == COPY) memmove(to, row_of(&operation->transfer.from, layer, row), extent.width);
      else fill(to, extent.width, &operation->transfer.value, operation->transfer.value_size);
    }
}

/* Sets the source of a delayed copy aside, so that the caller may reuse it. */
void transfer_stage(struct work *work) {
  struct operation staging = work->operation;
  struct extent extent = staging.transfer.extent;
  work->garbage = allocated(malloc(extent_bytes(extent)));
  staging.transfer.to = (struct region){work->garbage, extent.width, extent.width * extent.rows, PAGEABLE, 0};
  transfer_carry_out(&staging);
  work->operation.transfer.from = staging.transfer.to;
}
