/* Hooks that let every call through. NVTX has no library, so for it they are the one that echoes. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "echo.h"
#include "hooks.h"

#define PROGRAMS(name) ((__typeof__(&name))dlsym(RTLD_DEFAULT, #name))

static size_t size_of(const char *type) { return type[0] == 'p' ? 8 : atoi(type + 1) / 8; }

void before_call(struct gpublame_call *call) {
  if (strcmp(call->table, "nvtx") != 0) errno = EPERM;
  else if (PROGRAMS(arrive)(call->name, __builtin_return_address(0))) {
    for (int i = 0; i < call->count; i++) PROGRAMS(receive_value)(call->arguments[i], size_of(gpublame_type(call, i)));
    PROGRAMS(depart)(call->result ? call->result : call, size_of(gpublame_type(call, -1)));
  }
}

void after_call(struct gpublame_call *call) {
  (void)call;
  errno = EPERM;
}
