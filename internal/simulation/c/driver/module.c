/* Modules and libraries. All that is read of their PTX is each entry's name and first parameter. */
#include <search.h>

#include "entry.h"

#define SPACE " \t\r\n"

struct module {
  struct function *functions;
  size_t count;
};

static int compare_names(const void *a, const void *b) { return strcmp(a, b); }

/* CUPTI's records point to names after their module has gone, so names are kept for good. */
static const char *intern(const char *text, size_t length) {
  char *name = allocated(strndup(text, length));
  char *kept = *(char **)allocated(tsearch(name, &driver.kernel_names, compare_names));
  if (kept != name) free(name);
  return kept;
}

/* Moves past a token and the space before it, if the token is next. */
static bool accept(const char **text, const char *token) {
  *text += strspn(*text, SPACE);
  if (strncmp(*text, token, strlen(token)) != 0) return false;
  *text += strlen(token);
  return true;
}

static struct module *parse(const char *ptx, CUcontext context) {
  struct module *module = NEW(struct module, 0);
  while ((ptx = strstr(ptx, ".entry"))) {
    ptx += strlen(".entry");
    ptx += strspn(ptx, SPACE);
    size_t length = strcspn(ptx, SPACE "({");
    struct function function = {.name = intern(ptx, length), .context = context};
    ptx += length;
    function.takes_duration = accept(&ptx, "(") && accept(&ptx, ".param") && accept(&ptx, ".u64");
    module->functions = grown(module->functions, module->count, sizeof function);
    module->functions[module->count++] = function;
  }
  return module;
}

static CUresult check_image(const char *ptx) {
  return !ptx ? CUDA_ERROR_INVALID_VALUE : strstr(ptx, ".version") ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
}

static CUresult load_module(CUmodule *module, const char *ptx) {
  TRY(check_image(ptx));
  TRY(context_await(current_context()));
  return GIVE(module, handle_new(MODULE, parse(ptx, current_context())));
}

static CUresult load_file(CUmodule *module, const char *path) {
  FILE *file = path ? fopen(path, "re") : NULL;
  if (!file) return CUDA_ERROR_FILE_NOT_FOUND;
  char *ptx = NULL;
  CUresult result = getdelim(&ptx, &(size_t){0}, 0, file) > 0 ? load_module(module, ptx) : CUDA_ERROR_INVALID_IMAGE;
  free(ptx);
  fclose(file);
  return result;
}

static CUresult unload(void *handle, enum handle_kind kind) {
  RESOLVE(struct module, module, handle, kind);
  for (size_t i = 0; i < module->count; i++)
    if (module->functions[i].handle) handle_free(module->functions[i].handle);
  free(module->functions);
  free(module);
  handle_free(handle);
  return CUDA_SUCCESS;
}

/* Loads a function on a device, and reports whether that was still to do. */
bool function_load(struct function *function, int device) {
  if (function->loaded_devices >> device & 1) return false;
  function->loaded_devices |= UINT64_C(1) << device;
  int64_t start = now_ns();
  pause_until(start + driver.timing.lazy_load);
  note_overhead(CUPTI_ACTIVITY_OVERHEAD_LAZY_FUNCTION_LOADING, start);
  return true;
}

static CUresult find(void **found, void *handle, enum handle_kind kind, const char *name) {
  RESOLVE(struct module, module, handle, kind);
  if (!found || !name) return CUDA_ERROR_INVALID_VALUE;
  for (struct function *function = module->functions; function < module->functions + module->count; function++) {
    if (strcmp(function->name, name) != 0) continue;
    if (!function->handle) function->handle = handle_new(kind == MODULE ? FUNCTION : LIBRARY_KERNEL, function);
    *found = function->handle;
    if (kind == MODULE) function_load(function, function->context->device);
    return CUDA_SUCCESS;
  }
  return CUDA_ERROR_NOT_FOUND;
}

static CUresult name_of(const char **name, void *handle, enum handle_kind kind) {
  RESOLVE(struct function, function, handle, kind);
  return GIVE(name, function->name);
}

ENTRY(cuModuleLoad, CONTEXT, (CUmodule *module, const char *path), load_file(module, path))
ENTRY(cuModuleLoadData, CONTEXT, (CUmodule *module, const void *ptx), load_module(module, ptx))
ENTRY(cuModuleUnload, CONTEXT, (CUmodule module), context_await(current_context()) ?: unload(module, MODULE))
ENTRY(cuModuleGetFunction, LOCK, (CUfunction *function, CUmodule module, const char *name),
      find((void **)function, module, MODULE, name))
ENTRY(cuFuncGetName, LOCK, (const char **name, CUfunction function), name_of(name, function, FUNCTION))

ENTRY(cuLibraryLoadData, LOCK,
      (CUlibrary *library, const void *ptx, CUjit_option *jit UNUSED, void **jit_values UNUSED, unsigned jit_count UNUSED,
       CUlibraryOption *options UNUSED, void **values UNUSED, unsigned count UNUSED),
      check_image(ptx) ?: GIVE(library, handle_new(LIBRARY, parse(ptx, NULL))))
ENTRY(cuLibraryUnload, LOCK, (CUlibrary library), unload(library, LIBRARY))
ENTRY(cuLibraryGetKernel, LOCK, (CUkernel *kernel, CUlibrary library, const char *name),
      find((void **)kernel, library, LIBRARY, name))
ENTRY(cuKernelGetName, LOCK, (const char **name, CUkernel kernel), name_of(name, kernel, LIBRARY_KERNEL))
