/* A standalone library: it finds calls as gpublame's own does, and hands them to the hooks. */
#include "library.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "hooked.h"

struct gb_state gb;

static __thread bool in_hook, locked_for_fork;

void gb_configure(void) {
  if (gb_load(&gb.active)) return;
  memset(gb.roles, GB_ROLE_FLAG, sizeof gb.roles);
  gb_store(&gb.active, true);
}

static void before_fork(void) { locked_for_fork = gb_try_to_lock_objects(); }

static void after_fork_in_parent(void) {
  if (locked_for_fork) gb_unlock_objects();
}

__attribute__((constructor)) static void start(void) {
  GB_KEEP_ERRNO;
  pthread_atfork(before_fork, after_fork_in_parent, gb_objects_after_fork);
  Dl_info self;
  if (GB_FUNCTION_END > GB_LIBRARY_END && dladdr(&gb, &self)) setenv("NVTX_INJECTION64_PATH", self.dli_fname, false);
}

void *gb_cupti_looked_up(const char *name, void *address) {
  (void)name, (void)address;
  return NULL;
}

GB_EXPORT int dlclose(void *handle) {
  int result = GB_NEXT(dlclose)(handle);
  GB_KEEP_ERRNO;
  if (gb_load(&gb.has_targets)) gb_forget_unloaded_targets();
  return result;
}

static const char *word_of(const char *description, int index) {
  while (index--) description += strlen(description) + 1;
  return description;
}

const char *gpublame_name(const struct gpublame_call *call, int index) {
  return index >= -1 && index < call->count ? word_of(call->description, 2 * index + 3) : NULL;
}

const char *gpublame_type(const struct gpublame_call *call, int index) {
  const char *name = gpublame_name(call, index);
  return name ? word_of(name, 1) : NULL;
}

void *gpublame_argument(const struct gpublame_call *call, const char *name) {
  const char *word = gpublame_name(call, 0);
  for (int index = 0; index < call->count; index++, word = word_of(word, 2))
    if (strcmp(word, name) == 0) return call->arguments[index];
  return NULL;
}

void *gpublame_original(const char *name) { return gb_next_symbol(name, NULL); }

static void *target_of(unsigned function, enum gb_route route) {
  switch (route) {
  case GB_BY_SYMBOL: return gb_symbol_target(function);
  case GB_BY_LOOKUP: return gb_load(&gb.targets[route][function]);
  case GB_BY_ROUTER: return gb_routed_target;
  default: return NULL;
  }
}

static void run_hook(void (*hook)(struct gpublame_call *), struct gpublame_call *call) {
  in_hook = true;
  hook(call);
  in_hook = false;
}

void gb_before(struct gb_hooked *hooked, unsigned function, enum gb_route route, const char *description, void **arguments, void *result) {
  GB_KEEP_ERRNO;
  *hooked = (struct gb_hooked){
      .call = {.name = gb_functions[function].name, .table = description, .arguments = arguments, .result = result, .description = description},
      .target = target_of(function, route),
      .is_seen = description && !in_hook,
  };
  if (!hooked->is_seen) return;
  while (arguments[hooked->call.count]) hooked->call.count++;
  run_hook(before_call, &hooked->call);
  if (hooked->call.skip) hooked->target = NULL;
}

void gb_after(struct gb_hooked *hooked) {
  GB_KEEP_ERRNO;
  if (hooked->is_seen) run_hook(after_call, &hooked->call);
}
