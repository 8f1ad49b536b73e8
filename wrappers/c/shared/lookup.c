/* Where wrappers lead, and handing them out to programs that look functions up. */
#include "library.h"

#include <dlfcn.h>

#include "libraries.h"

void *gb_shortcuts[GB_FUNCTION_END];

void *gb_symbol_target(unsigned function) {
  void **target = &gb.targets[GB_BY_SYMBOL][function], *address = gb_load(target);
  if (address) return address;
  gb_configure();
  address = gb_next_symbol(gb_functions[function].name, gb_functions[function].version);
  gb_store(&gb.has_targets, true);
  gb_store(target, address);
  return address;
}

static void forget_if_unloaded(void **target) {
  struct dl_phdr_info object;
  void *address = gb_load(target);
  if (address && !gb_object_at(address, &object)) gb_swap_if(target, address, NULL);
}

/* A program may probe the driver, unload it, and load it again elsewhere. */
void gb_forget_unloaded_targets(void) {
#if GB_HAS_LIBRARIES
  gb_forget_library_targets();
#endif
  for (unsigned function = 1; function < GB_RUNTIME_END; function++) {
    forget_if_unloaded(&gb.targets[GB_BY_SYMBOL][function]);
    forget_if_unloaded(&gb.targets[GB_BY_LOOKUP][function]);
    forget_if_unloaded(&gb_shortcuts[function]);
  }
  for (unsigned i = 0; i < GB_CUPTI_TARGETS; i++) forget_if_unloaded(&gb.cupti_targets[i]);
}

/* The first driver function whose name does not sort before this one. */
static unsigned first_from(const char *name) {
  unsigned low = 1, high = GB_DRIVER_END;
  while (low < high) {
    unsigned middle = (low + high) / 2;
    if (strcmp(gb_functions[middle].name, name) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}

static bool is_wanted(unsigned function) {
  gb_configure();
  bool finds_others = function == GB_F_cuGetProcAddress || function == GB_F_cuGetProcAddress_v2;
  return gb.active && (finds_others || gb.roles[function] != GB_ROLE_SKIP);
}

/* A trampoline has one target. A second address for the same function is another
 * interposer's, or is reached through one, so its calls are seen anyway. */
static void *trampoline_for(unsigned function, void *address) {
  void **target = &gb.targets[GB_BY_LOOKUP][function];
  if (address == gb_functions[function].trampoline) return address;
  gb_store(&gb.has_targets, true);
  gb_swap_if(target, NULL, address);
  return gb_load(target) == address ? gb_functions[function].trampoline : address;
}

/* The name does not say which form the driver chose, but the address does: it
 * is that of one of the exported symbols that start with the name. */
void gb_looked_up(const char *name, void **address) {
  GB_KEEP_ERRNO;
  struct dl_phdr_info driver;
  if (!name || !address || !*address || !gb_object_at(*address, &driver)) return;
  size_t length = strlen(name);
  for (unsigned function = first_from(name); function < GB_DRIVER_END; function++) {
    if (strncmp(gb_functions[function].name, name, length) != 0) return;
    /* A standalone library exports its trampolines under that version. */
    const char *form = gb_functions[function].name;
    if (gb_object_symbol(&driver, form, NULL) != *address && gb_object_symbol(&driver, form, "GPUBLAME_LOOKUP") != *address) continue;
    if (is_wanted(function)) *address = trampoline_for(function, *address);
    return;
  }
}

/* RTLD_DEFAULT searches the global scope, then that of the caller's own dlopen. */
static void *search(void *scope, const char *name, const void *caller) {
  void *address = GB_NEXT(dlsym)(scope, name);
  struct dl_phdr_info object;
  if (address || scope != RTLD_DEFAULT || !gb_object_at(caller, &object) || !object.dlpi_name[0]) return address;
  void *handle = dlopen(object.dlpi_name, RTLD_LAZY | RTLD_NOLOAD);
  if (!handle) return NULL;
  address = GB_NEXT(dlsym)(handle, name);
  GB_NEXT(dlclose)(handle);
  return address;
}

void *gb_chosen_function(void *handle, unsigned function, void *address); /* trace/trace_driver.c */

GB_BEFORE_SANITIZERS __attribute__((used, visibility("hidden"))) struct gb_outcome gb_dlsym(void *handle, const char *name, const void *caller) {
  struct gb_outcome outcome = {NULL, GB_NEXT(dlsym)};
#ifndef GB_STANDALONE
  gb_finish_deep_load();
#endif
  if (handle == RTLD_NEXT || !name) return outcome;
  if (handle != RTLD_DEFAULT && gb.active && name[0] == 'd' && strcmp(name, "dl_iterate_phdr") == 0)
    outcome.answer = gb_loader_looked_up(GB_NEXT(dlsym)(handle, name));
#if GB_HAS_LIBRARIES
  /* A sanitizer asks the default scope as it starts, when libc's functions do not work yet. */
  bool may_use_libc = handle != RTLD_DEFAULT || gb.configured;
  /* A library that dlopen has loaded is asked for a symbol before it is used. */
  if (may_use_libc) gb_clear_new_weak_references();
  if (may_use_libc && gb_is_library_function(name)) {
    GB_KEEP_ERRNO;
    outcome.answer = gb_library_looked_up(name, search(handle, name, caller));
  }
#endif
  if (name[0] != 'c' || name[1] != 'u') return outcome;
  GB_KEEP_ERRNO;
  if (strncmp(name, "cupti", 5) == 0)
    outcome.answer = gb_cupti_looked_up(name, search(handle, name, caller));
  unsigned function = first_from(name);
  if (function == GB_DRIVER_END || strcmp(gb_functions[function].name, name) != 0 || !is_wanted(function)) return outcome;
  void *address = search(handle, name, caller);
#ifdef GB_TRACE
  address = gb_chosen_function(handle, function, address);
#endif
  if (address) outcome.answer = trampoline_for(function, address);
  return outcome;
}

__asm__(GB_HOOK_CODE(dlsym));
