/* NVTX's side of the injection handshake, for the functions that the tests call. */
#pragma once

#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <wchar.h>

struct nvtx_attributes {
  uint8_t other[32];
  int32_t message_type;
  const void *message;
};

static void *nvtx_core[16], *nvtx_domains[16];

#define nvtx_start(name) ((uint64_t(*)(const char *))nvtx_core[5])(name)
#define nvtx_end(id) ((void (*)(uint64_t))nvtx_core[7])(id)
#define nvtx_push(name) ((int (*)(const char *))nvtx_core[9])(name)
#define nvtx_push_wide(name) ((int (*)(const wchar_t *))nvtx_core[10])(name)
#define nvtx_pop() ((int (*)(void))nvtx_core[11])()
#define nvtx_domain(name) ((void *(*)(const char *))nvtx_domains[12])(name)
#define nvtx_register(domain, name) ((void *(*)(void *, const char *))nvtx_domains[10])(domain, name)
#define nvtx_domain_pop(domain) ((int (*)(void *))nvtx_domains[5])(domain)
#define nvtx_domain_push(domain, registered) \
  ((int (*)(void *, const void *))nvtx_domains[4])(domain, &(struct nvtx_attributes){.message_type = 3, .message = registered})

static int nvtx_table(int module, void ****table, unsigned *size) {
  static void **slots[2][16];
  for (int i = 0; i < 16; i++) slots[module == 5][i] = module == 5 ? &nvtx_domains[i] : &nvtx_core[i];
  *table = slots[module == 5];
  *size = 16;
  return 1;
}

static const void *nvtx_export(uint32_t id) {
  static const struct {
    size_t size;
    void *get_table;
  } callbacks = {sizeof callbacks, nvtx_table};
  return id == 1 ? &callbacks : NULL;
}

static void nvtx_attach(void) {
  int (*initialize)(void *) = dlsym(dlopen(getenv("NVTX_INJECTION64_PATH"), RTLD_LAZY), "InitializeInjectionNvtx2");
  if (!initialize || !initialize(nvtx_export)) abort();
}
