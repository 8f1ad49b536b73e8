/* Loads the calling libraries that its arguments name, each privately as Python
 * would, and prints every fault and how many calls came from gpublame's library. */
#include "echo.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct call {
  const char *name;
  bool arrived;
  int error_on_arrival;
  unsigned char sent[1024], received[1024], result[256];
  size_t sent_size, received_size;
} call;

/* A call that fails gets wild pointers, which nobody may follow. One that succeeds gets pointers to zeros. */
static int succeeds, faults, wrapped;

static void fill(void *value, size_t size) {
  static uint64_t state = 1;
  for (unsigned char *byte = value; size--; byte++) *byte = (state = state * 6364136223846793005u + 1) >> 56 | 1;
}

void begin_call(const char *name) {
  call = (struct call){.name = name};
  if (!succeeds) fill(call.result, sizeof call.result);
  errno = EXDEV;
}

void send_value(void *value, size_t size, bool is_pointer) {
  static _Alignas(64) char zeros[1 << 16];
  fill(value, size);
  if (is_pointer && succeeds) *(void **)value = zeros + 8 * call.sent_size;
  memcpy(call.sent + call.sent_size, value, size);
  call.sent_size += size;
}

bool arrive(const char *name, const void *caller) {
  if (call.arrived || strcmp(call.name, name) != 0) return false;
  call.error_on_arrival = errno;
  Dl_info object;
  wrapped += dladdr(caller, &object) && strstr(object.dli_fname, "libgpublame");
  return call.arrived = true;
}

void receive_value(const void *value, size_t size) {
  memcpy(call.received + call.received_size, value, size);
  call.received_size += size;
}

void depart(void *result, size_t size) {
  memcpy(result, call.result, size);
  errno = EDOM;
}

void end_call(const char *name, const void *result, size_t size) {
  const char *fault = errno != (strncmp(name, "nvtx", 4) == 0 ? EXDEV : EDOM) || call.error_on_arrival != EXDEV ? "errno" : NULL;
  if (memcmp(result, call.result, size) != 0) fault = "result";
  if (memcmp(call.sent, call.received, sizeof call.sent) != 0) fault = "arguments";
  if (!call.arrived) fault = "target";
  if (fault && faults++ < 20) printf("%s: wrong %s\n", name, fault);
}

enum { MODULES = 8, IDS = 32 };
static void *nvtx_functions[MODULES][IDS], **nvtx_places[MODULES][IDS];

static int get_nvtx_table(int module, void ****table, unsigned *size) {
  for (int id = 0; id < IDS; id++) nvtx_places[module][id] = &nvtx_functions[module][id];
  *table = nvtx_places[module], *size = IDS;
  return 1;
}

static const void *get_nvtx_exports(uint32_t id) {
  static const struct {
    size_t size;
    __typeof__(&get_nvtx_table) get_table;
  } callbacks = {sizeof callbacks, get_nvtx_table};
  return id == 1 ? &callbacks : NULL;
}

void *injected(unsigned module, unsigned id) {
  const char *tool = getenv("NVTX_INJECTION64_PATH");
  if (tool) ((int (*)(const void *(*)(uint32_t)))dlsym(dlopen(tool, RTLD_NOW), "InitializeInjectionNvtx2"))(get_nvtx_exports);
  return nvtx_functions[module][id];
}

int main(int count, char **paths) {
  void *callers[count];
  for (int i = 1; i < count; i++)
    if (!(callers[i] = dlopen(paths[i], RTLD_NOW | RTLD_LOCAL))) return puts(dlerror()), 1;
  for (succeeds = 0; succeeds < 2; succeeds++)
    for (int i = 1; i < count; i++) ((void (*)(void *))dlsym(callers[i], "call_all"))(callers[i]);
  printf("wrapped=%d\n", wrapped);
  return faults != 0;
}
