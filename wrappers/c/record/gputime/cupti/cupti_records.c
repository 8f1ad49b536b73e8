/* Copying what blame needs out of CUPTI's activity records. */
#include "cupti_state.h"

/* Work in a conditional node has none, which is 0. */
static uint32_t correlation_at(const void *activity, size_t offset) {
  uint32_t id = gb_field32(activity, offset);
  if (id && (id += gb_cupti.correlation_base) > gb_load(&gb_cupti.last_correlation)) gb_store(&gb_cupti.last_correlation, id);
  return id;
}

static void write_note(struct gb_thread *thread, enum gb_note_kind kind, uint32_t tid, uint32_t correlation, int64_t start,
                       int64_t end) {
  struct gb_note_record *record = gb_reserve(thread, GB_RECORD_NOTE, sizeof *record);
  if (!record) return;
  *record = (struct gb_note_record){record->header, kind, tid, correlation, start, end};
  gb_commit(thread, &record->header);
}

static void write_correlation(struct gb_thread *thread, enum gb_note_kind kind, const void *activity) {
  write_note(thread, kind, gb_field32(activity, GB_API_THREAD), correlation_at(activity, GB_API_CORRELATION), gb_field64(activity, GB_API_START),
             gb_field64(activity, GB_API_END));
}

struct work_layout {
  enum gb_work_kind kind;
  size_t device, correlation, node, detail;
};

static uint16_t blocks_of(const void *kernel) {
  uint64_t blocks = gb_field32(kernel, GB_KERNEL_GRID) * gb_field32(kernel, GB_KERNEL_GRID + 4) * gb_field32(kernel, GB_KERNEL_GRID + 8);
  return blocks < UINT16_MAX ? blocks : UINT16_MAX;
}

static bool is_pageable(const uint8_t *copy) {
  return copy[GB_COPY_MEMORY_KINDS] == GB_MEMORY_KIND_PAGEABLE || copy[GB_COPY_MEMORY_KINDS + 1] == GB_MEMORY_KIND_PAGEABLE;
}

static void write_work(struct gb_thread *thread, const void *activity, struct work_layout layout) {
  struct gb_work_record *record = gb_reserve(thread, GB_RECORD_WORK, sizeof *record);
  if (!record) return;
  uint64_t node = gb_field64(activity, layout.node);
  *record = (struct gb_work_record){
      .header = record->header,
      .kind = layout.kind,
      .direction = ((const uint8_t *)activity)[GB_COPY_DIRECTION],
      .device = gb_field32(activity, layout.device),
      .correlation = correlation_at(activity, layout.correlation),
      .node = node ? (uint32_t)node + 1 : 0,
      .start = gb_field64(activity, GB_WORK_START),
      .end = gb_field64(activity, GB_WORK_END),
      .detail = gb_field64(activity, layout.detail),
      .blocks = layout.kind == GB_WORK_KERNEL ? blocks_of(activity) : 0,
      .pageable = layout.kind == GB_WORK_COPY && is_pageable(activity),
  };
  gb_commit(thread, &record->header);
}

static void write_overhead(struct gb_thread *thread, const void *activity) {
  uint32_t kind = gb_field32(activity, GB_OVERHEAD_KIND);
  bool loading = kind == GB_OVERHEAD_MODULE_LOADING || kind == GB_OVERHEAD_FUNCTION_LOADING;
  if (gb_field32(activity, GB_OVERHEAD_OBJECT) == GB_OBJECT_THREAD && (loading || kind == GB_OVERHEAD_QUEUE_FULL))
    write_note(thread, loading ? GB_NOTE_MODULE_LOAD : GB_NOTE_QUEUE_FULL, gb_field32(activity, GB_OVERHEAD_THREAD), 0,
               gb_field64(activity, GB_OVERHEAD_START), 0);
}

void gb_translate_activity(struct gb_thread *thread, const void *activity) {
  switch (gb_field32(activity, 0)) {
  case GB_ACTIVITY_CONCURRENT_KERNEL: {
    /* CUPTI keeps one copy of each name, so its address serves as a key. */
    uint64_t name = gb_field64(activity, GB_KERNEL_NAME);
    gb_name_kernel(thread, name, (const char *)name);
    write_work(thread, activity, (struct work_layout){GB_WORK_KERNEL, GB_KERNEL_DEVICE, GB_KERNEL_CORRELATION, GB_KERNEL_NODE, GB_KERNEL_NAME});
    break;
  }
  case GB_ACTIVITY_MEMCPY:
    write_work(thread, activity, (struct work_layout){GB_WORK_COPY, GB_COPY_DEVICE, GB_COPY_CORRELATION, GB_COPY_NODE, GB_COPY_BYTES});
    break;
  case GB_ACTIVITY_PEER_MEMCPY:
    write_work(thread, activity, (struct work_layout){GB_WORK_COPY, GB_COPY_DEVICE, GB_PEER_CORRELATION, GB_PEER_NODE, GB_COPY_BYTES});
    break;
  case GB_ACTIVITY_MEMSET:
    write_work(thread, activity, (struct work_layout){GB_WORK_MEMSET, GB_COPY_DEVICE, GB_COPY_CORRELATION, GB_COPY_NODE, GB_COPY_BYTES});
    break;
  case GB_ACTIVITY_DRIVER:
    if (gb_is_correlated(gb_field32(activity, GB_API_FUNCTION))) write_correlation(thread, GB_NOTE_CORRELATION, activity);
    break;
  case GB_ACTIVITY_RUNTIME:
    write_correlation(thread, GB_NOTE_RUNTIME_CORRELATION, activity);
    break;
  case GB_ACTIVITY_OVERHEAD:
    write_overhead(thread, activity);
    break;
  }
}
