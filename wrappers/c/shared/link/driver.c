/* The few questions that the library asks the driver. None of them initialises
 * CUDA, synchronises, or disturbs a capture. */
#include "library.h"

#include <stdlib.h>

/* Calls a driver function by the type of its arguments; fails if there is none. */
#define ASK(name, types, ...) \
  ({ int(*ask) types = gb_load(&gb.targets[GB_BY_SYMBOL][GB_F_##name]) ?: gb_symbol_target(GB_F_##name); ask ? ask(__VA_ARGS__) : GB_ERROR_NOT_FOUND; })

static void publish_devices(void) {
  enum { MULTIPROCESSOR_COUNT = 16 };
  int count = 0;
  if (ASK(cuDeviceGetCount, (int *), &count) != 0) return;
  if (count > GB_MAX_DEVICES) count = GB_MAX_DEVICES;
  for (int ordinal = 0; ordinal < count; ordinal++) {
    struct gb_device *device = &gb.shared->devices[ordinal];
    ASK(cuDeviceGetName, (void *, int, int), device->name, sizeof device->name - 1, ordinal);
    ASK(cuDeviceGetUuid_v2, (void *, int), device->uuid, ordinal);
    ASK(cuDeviceGetAttribute, (int *, int, int), &device->multiprocessors, MULTIPROCESSOR_COUNT, ordinal);
  }
  gb_store(&gb.shared->status.device_count, count);
}

static void note_setting(enum gb_setting setting, bool present) {
  if (present) __atomic_fetch_or(&gb.shared->status.settings, setting, __ATOMIC_RELAXED);
}

static int number_in(const char *variable) { return atoi(getenv(variable) ?: ""); }

/* The driver has just read these, so what the program itself has set counts too. */
static void publish_variables(void) {
  enum { DEFAULT_CONNECTIONS = 8 };
  int connections = number_in("CUDA_DEVICE_MAX_CONNECTIONS");
  note_setting(GB_LAUNCHES_BLOCK, number_in("CUDA_LAUNCH_BLOCKING") == 1);
  note_setting(GB_FEW_CONNECTIONS, connections > 0 && connections < DEFAULT_CONNECTIONS);
  note_setting(GB_EAGER_LOADING, strcmp(getenv("CUDA_MODULE_LOADING") ?: "", "EAGER") == 0);
  note_setting(GB_FORCED_JIT, number_in("CUDA_FORCE_PTX_JIT") == 1);
  note_setting(GB_NO_JIT_CACHE, number_in("CUDA_CACHE_DISABLE") == 1);
  note_setting(GB_NO_MEMORY_CACHING, number_in("PYTORCH_NO_CUDA_MEMORY_CACHING") == 1);
}

static void publish_context_flags(void) {
  enum { SCHEDULING = 7, BLOCKING_SYNC = 4 };
  unsigned flags;
  note_setting(GB_SYNCS_SLEEP, ASK(cuCtxGetFlags, (unsigned *), &flags) == 0 && (flags & SCHEDULING) == BLOCKING_SYNC);
}

void gb_pool_was_set(const struct gb_call *call, unsigned attribute, const void *value) {
  enum { RELEASE_THRESHOLD = 4 };
  note_setting(GB_POOL_THRESHOLD_SET, call->role && attribute == RELEASE_THRESHOLD && gb_field64(value, 0) != 0);
}

/* Runs once the program has initialised the driver. Other threads do not wait
 * for it: one of them may hold the loader's lock, which loading CUPTI needs. */
void gb_start_driver(bool before_contexts) {
  int count;
  if (gb_load(&gb.driver_started) || ASK(cuDeviceGetCount, (int *), &count) != 0 || !gb_swap_if(&gb.driver_started, 0, 1)) return;
  publish_devices();
  publish_variables();
  if (gb_load(&gb.recording)) gb_switch_timing(true, before_contexts);
}

GB_HOT void gb_note_context(struct gb_thread *thread) {
  uint64_t context = 0;
  uint32_t epoch = gb_load(&gb.handle_epoch);
  if (!gb.driver_started || ASK(cuCtxGetCurrent, (uint64_t *), &context) != 0) return;
  if (context == thread->context && epoch == thread->handle_epoch) return;
  int device;
  if (!context || ASK(cuCtxGetDevice, (int *), &device) != 0) device = -1;
  else publish_context_flags();
  struct gb_context_record *record = gb_reserve(thread, GB_RECORD_CONTEXT, sizeof *record);
  if (!record) return;
  *record = (struct gb_context_record){record->header, device, context};
  gb_commit(thread, &record->header);
  thread->context = context;
  thread->handle_epoch = epoch;
}

/* Where this thread remembers having named the key. */
static inline uint64_t *name_slot(struct gb_thread *thread, uint64_t key) {
  struct gb_workspace *space = thread->workspace;
  uint32_t epoch = gb_load(&gb.handle_epoch);
  if (thread->names_epoch != epoch) {
    memset(space->named, 0, sizeof space->named);
    thread->names_epoch = epoch;
  }
  return &space->named[gb_hash(key, GB_NAME_BITS)];
}

void gb_name_kernel(struct gb_thread *thread, uint64_t key, const char *name) {
  uint64_t *slot = name_slot(thread, key);
  if (*slot == key) return;
  size_t length = name ? strnlen(name, GB_MAX_NAME) : 0;
  struct gb_name_record *record = gb_reserve(thread, GB_RECORD_NAME, sizeof *record + length);
  if (!record) return;
  *record = (struct gb_name_record){record->header, length, key};
  if (name) memcpy(record + 1, name, length);
  gb_commit(thread, &record->header);
  *slot = key;
}

/* A launch takes a CUfunction or a CUkernel, and only a failed question tells
 * which. Failures reach the driver's log, so start with what worked last. */
static __attribute__((noinline)) void ask_for_name(struct gb_thread *thread, uint64_t handle) {
  const char *name = NULL;
  for (int attempt = 0; attempt < 2; attempt++, thread->launches_functions = !thread->launches_functions) {
    int error = thread->launches_functions ? ASK(cuFuncGetName, (const char **, uint64_t), &name, handle)
                                           : ASK(cuKernelGetName, (const char **, uint64_t), &name, handle);
    if (!error) break;
    name = NULL;
  }
  gb_name_kernel(thread, handle, name);
}

GB_HOT void gb_name_launched_kernel(struct gb_thread *thread, uint64_t handle) {
  if (handle && *name_slot(thread, handle) != handle) ask_for_name(thread, handle);
}

static enum gb_memory memory_at(uint64_t address) {
  enum { MEMORY_TYPE_ATTRIBUTE = 2, UNREGISTERED = 0, HOST = 1 };
  int attribute = MEMORY_TYPE_ATTRIBUTE;
  unsigned type = UNREGISTERED;
  void *answer = &type;
  if (!address || ASK(cuPointerGetAttributes, (unsigned, int *, void **, uint64_t), 1, &attribute, &answer, address) != 0)
    return GB_MEMORY_DEVICE;
  return type == UNREGISTERED ? GB_MEMORY_PAGEABLE : type == HOST ? GB_MEMORY_PINNED : GB_MEMORY_DEVICE;
}

/* Each end keeps the kind of memory that is the most likely to block. */
void gb_copied(struct gb_call *call, uint64_t from, uint64_t to, uint64_t bytes) {
  if (call->role != GB_ROLE_COPY) return;
  GB_KEEP_ERRNO;
  struct gb_operands *operands = &call->operands;
  enum gb_memory source = memory_at(from), destination = memory_at(to);
  if (source > operands->from) operands->from = source;
  if (destination > operands->to) operands->to = destination;
  operands->other += bytes;
}
