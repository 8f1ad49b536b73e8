/* Starting the driver, and what it says of its devices. */
#include <dlfcn.h>

#include "entry.h"

struct driver driver = {.lock = PTHREAD_MUTEX_INITIALIZER, .progress = PTHREAD_COND_INITIALIZER};

bool gpublame_sim_observe(const struct observer *observer) {
  driver.observer = observer;
  return driver.last_context_id != 0;
}

const struct observer *gpublame_sim_observer(void) { return driver.observer; }

static void disable_in_child(void) { driver.phase = FORKED; }

static CUresult start(void) {
  int devices = 1, instant = 0;
  if (!read_switch("GPUBLAME_SIM_DEVICES", MAX_DEVICES, &devices) || !read_switch("GPUBLAME_SIM_INSTANT", 1, &instant))
    return CUDA_ERROR_INVALID_VALUE;
  if (!devices) return CUDA_ERROR_NO_DEVICE;
  if (pthread_key_create(&driver.thread_exit, thread_exited) || pthread_atfork(NULL, NULL, disable_in_child))
    return CUDA_ERROR_OPERATING_SYSTEM;
  driver.device_count = devices;
  for (int i = 0; i < devices; i++) TAILQ_INIT(&driver.devices[i].full);
  driver.timing = instant ? (struct timing){.shortest = 1, .queue_depth = SIZE_MAX}
                          : (struct timing){.launch = 8 * MICROSECOND, .gap = MICROSECOND, .wake = 2 * MICROSECOND,
                                            .shortest = MICROSECOND, .lazy_load = 40 * MICROSECOND, .queue_depth = 1024};
  driver.phase = STARTED;
  return CUDA_SUCCESS;
}

static void start_injected_tool(void) {
  const char *path = getenv("CUDA_INJECTION64_PATH");
  void *tool = path ? dlopen(path, RTLD_NOW) : NULL;
  int (*initialise_tool)(void) = tool ? dlsym(tool, "InitializeInjection") : NULL;
  if (initialise_tool) initialise_tool();
}

static CUresult initialise(unsigned flags) {
  if (flags) return CUDA_ERROR_INVALID_VALUE;
  if (driver.phase == FORKED) return CUDA_ERROR_NOT_INITIALIZED;
  pthread_mutex_lock(&driver.lock);
  bool is_first = driver.phase != STARTED;
  CUresult result = is_first ? start() : CUDA_SUCCESS;
  pthread_mutex_unlock(&driver.lock);
  if (is_first && !result) start_injected_tool();
  return result;
}

static CUresult get_name(char *name, int size, CUdevice device) {
  TRY(check_device(device));
  if (!name || size <= 0) return CUDA_ERROR_INVALID_VALUE;
  snprintf(name, size, "%s", DEVICE_NAME);
  return CUDA_SUCCESS;
}

static CUresult get_uuid(CUuuid *uuid, CUdevice device) {
  TRY(check_device(device));
  TRY(GIVE(uuid, (CUuuid){"gpublame-sim"}));
  uuid->bytes[15] = device;
  return CUDA_SUCCESS;
}

static CUresult get_attribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  TRY(check_device(device));
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return GIVE(value, MAX_BLOCK_THREADS);
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return GIVE(value, 32);
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return GIVE(value, MULTIPROCESSORS);
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return GIVE(value, THREADS_PER_MULTIPROCESSOR);
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return GIVE(value, 9);
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return GIVE(value, 0);
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH: return GIVE(value, 1);
    default: return CUDA_ERROR_INVALID_VALUE;
  }
}

ENTRY(cuInit, NOTHING, (unsigned flags), initialise(flags))
ENTRY(cuDriverGetVersion, NOTHING, (int *version), GIVE(version, DRIVER_VERSION))
ENTRY(cuProfilerStart, CONTEXT, (void), CUDA_SUCCESS)
ENTRY(cuProfilerStop, CONTEXT, (void), CUDA_SUCCESS)
ENTRY(cuSimulatedAdd, NOTHING, (int a, int b, int *sum), GIVE(sum, a + b))
ENTRY(cuDeviceGetCount, INIT, (int *count), GIVE(count, driver.device_count))
ENTRY(cuDeviceGet, INIT, (CUdevice *device, int ordinal), check_device(ordinal) ?: GIVE(device, ordinal))
ENTRY(cuDeviceGetName, INIT, (char *name, int size, CUdevice device), get_name(name, size, device))
ENTRY(cuDeviceGetUuid, INIT, (CUuuid *uuid, CUdevice device), get_uuid(uuid, device))
ENTRY(cuDeviceGetUuid_v2, INIT, (CUuuid *uuid, CUdevice device), get_uuid(uuid, device))
ENTRY(cuDeviceGetAttribute, INIT, (int *value, CUdevice_attribute attribute, CUdevice device),
      get_attribute(value, attribute, device))
