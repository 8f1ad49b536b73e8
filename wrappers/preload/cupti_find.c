/* Choosing a CUPTI. The program's own copy comes first: the loader would give it
 * ours in place of that, since the two share a soname. */
#include "library.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { OLDEST_MAJOR = 12 };

static const char landmark[] = "cuptiActivityGetNextRecord";

static bool holder_of(void *address, struct dl_phdr_info *cupti) { return address && gb_object_at(address, cupti); }

static bool load(const char *path, struct dl_phdr_info *cupti) {
  void *handle = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
  bool found = handle && holder_of(GB_NEXT(dlsym)(handle, landmark), cupti);
  if (!found) dlerror();
  return found;
}

static bool load_from(const char *folder, int length, const char *below, int major, struct dl_phdr_info *cupti) {
  char *path;
  if (asprintf(&path, "%.*s%s/libcupti.so.%d", length, folder, below, major) < 0) return false;
  bool found = access(path, R_OK) == 0 && load(path, cupti);
  free(path);
  return found;
}

/* Where toolkits and Python's wheels keep it, seen from the runtime library. */
static bool load_beside_runtime(int major, struct dl_phdr_info *cupti) {
  static const char *const places[] = {"", "/../../cuda_cupti/lib", "/../extras/CUPTI/lib64", "/../../../extras/CUPTI/lib64"};
  char version[32];
  snprintf(version, sizeof version, "libcudart.so.%d", major);
  struct dl_phdr_info runtime;
  if (!holder_of(gb_next_symbol("cudaRuntimeGetVersion", version), &runtime)) return false;
  const char *slash = strrchr(runtime.dlpi_name, '/');
  for (size_t i = 0; slash && i < sizeof places / sizeof *places; i++)
    if (load_from(runtime.dlpi_name, slash - runtime.dlpi_name, places[i], major, cupti)) return true;
  return false;
}

static bool load_installed(int major, struct dl_phdr_info *cupti) {
  char soname[32];
  snprintf(soname, sizeof soname, "libcupti.so.%d", major);
  if (load(soname, cupti)) return true;
  for (const char *folder = gb.cupti_folders; folder && *folder;) {
    const char *end = strchrnul(folder, ':');
    if (load_from(folder, end - folder, "", major, cupti)) return true;
    folder = *end ? end + 1 : end;
  }
  return false;
}

bool gb_find_cupti(struct dl_phdr_info *cupti) {
  if (holder_of(gb_next_symbol(landmark, NULL), cupti)) return true;
  if (gb.cupti_path && gb.cupti_path[0]) return load(gb.cupti_path, cupti);
  /* A CUPTI of a newer major version than the driver's cannot work. */
  int version = 0, (*get_version)(int *) = gb_symbol_target(GB_F_cuDriverGetVersion);
  if (!get_version || get_version(&version) != 0) return false;
  for (int major = version / 1000; major >= OLDEST_MAJOR; major--)
    if (load_beside_runtime(major, cupti)) return true;
  for (int major = version / 1000; major >= OLDEST_MAJOR; major--)
    if (load_installed(major, cupti)) return true;
  return false;
}
