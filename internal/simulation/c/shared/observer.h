/* The private interface through which the simulated CUPTI watches the driver.
 * Times are nanoseconds on CLOCK_MONOTONIC. */
#pragma once

#include <sim_cupti_types.h>
#include <stdbool.h>

enum operation_kind { MARK, KERNEL, COPY, MEMSET, HOST_FUNCTION };

enum memory_kind {
  PAGEABLE = CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE,
  PINNED = CUPTI_ACTIVITY_MEMORY_KIND_PINNED,
  DEVICE = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
  ARRAY = CUPTI_ACTIVITY_MEMORY_KIND_ARRAY,
  MANAGED = CUPTI_ACTIVITY_MEMORY_KIND_MANAGED,
};

struct extent {
  size_t width, rows, layers; /* width is in bytes */
};

/* One end of a copy or memset. */
struct region {
  char *first;
  size_t row_pitch, layer_pitch;
  enum memory_kind kind;
  int device;
};

/* What a stream or a graph node is asked to do. A MARK does nothing, and takes no time. */
struct operation {
  enum operation_kind kind;
  int64_t duration;
  union {
    struct {
      const char *name; /* never freed */
      unsigned grid[3], block[3];
      bool fills_device;
    } kernel;
    struct {
      struct region to, from;
      struct extent extent;
      uint32_t value, value_size; /* of a memset */
      bool async;
    } transfer;
    struct {
      CUhostFn function;
      void *data;
    } host;
  };
};

static inline bool on_host(const struct region *region) { return region->kind == PAGEABLE || region->kind == PINNED; }

static inline size_t extent_bytes(struct extent extent) { return extent.width * extent.rows * extent.layers; }

static inline bool between_devices(const struct region *to, const struct region *from) {
  return !on_host(to) && !on_host(from) && to->device != from->device;
}

/* Where an operation runs. Graph is 0 outside graphs. */
struct placement {
  uint32_t device, context, stream, graph, node;
};

struct observer {
  /* These bracket every driver call, outside the driver's lock. */
  void (*call_began)(uint32_t cbid);
  void (*call_ended)(CUresult result);
  /* These bracket the driver calls that do a runtime call's work. */
  void (*runtime_began)(void);
  void (*runtime_ended)(CUresult result);
  /* If end is NOT_KNOWN, submitted may return a ticket, to be given the times later. */
  void *(*submitted)(const struct operation *, const struct placement *, int64_t start, int64_t end);
  void (*timed)(void *ticket, int64_t start, int64_t end);
  void (*overhead)(uint32_t kind, int64_t start, int64_t end);
};

/* Returns whether a context has been made already. */
__attribute__((visibility("default"))) bool gpublame_sim_observe(const struct observer *observer);
/* For the runtime. Returns NULL until CUPTI has started. */
__attribute__((visibility("default"))) const struct observer *gpublame_sim_observer(void);
