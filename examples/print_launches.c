/* Hooks that print every kernel launch; see docs/reference/libraries.md. */
#include <stdio.h>
#include <string.h>

#include "hooks.h"

static const char *name_of(void *kernel) {
  int (*of_function)(const char **, void *) = gpublame_original("cuFuncGetName");
  int (*of_kernel)(const char **, void *) = gpublame_original("cuKernelGetName");
  const char *name;
  if (of_function && of_function(&name, kernel) == 0) return name;
  if (of_kernel && of_kernel(&name, kernel) == 0) return name;
  return "a kernel";
}

void before_call(struct gpublame_call *call) { (void)call; }

void after_call(struct gpublame_call *call) {
  void **kernel = gpublame_argument(call, "f");
  if (strncmp(call->name, "cuLaunch", 8) != 0 || !kernel || *(int *)call->result != 0) return;
  /* The six sizes are the first fields of a configuration, or follow the kernel. */
  unsigned **config = gpublame_argument(call, "config"), size[6] = {0};
  for (int i = 0; i < 6; i++) {
    if (config) size[i] = (*config)[i];
    else if (call->count > 6) size[i] = *(unsigned *)call->arguments[1 + i];
  }
  fprintf(stderr, "%s<<<(%u,%u,%u), (%u,%u,%u)>>>\n", name_of(*kernel), size[0], size[1], size[2], size[3], size[4], size[5]);
}
