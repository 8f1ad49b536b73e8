/* Choosing a CUPTI. The program's own copy comes first: the loader would give it
 * ours in place of that, since the two share a soname. */
#include "library.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>

enum { OLDEST_MAJOR = 12 };

static const char landmark[] = "cuptiActivityGetNextRecord";

static bool holder_of(void *address, struct dl_phdr_info *cupti) { return address && gb_object_at(address, cupti); }

static bool load(const char *path, struct dl_phdr_info *cupti) {
  void *handle = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
  bool found = handle && holder_of(GB_NEXT(dlsym)(handle, landmark), cupti);
  if (!found) dlerror();
  return found;
}

/* `below` may hold wildcards. */
static bool load_from(const char *folder, int length, const char *below, int major, struct dl_phdr_info *cupti) {
  char *pattern;
  if (asprintf(&pattern, "%.*s%s/libcupti.so.%d", length, folder, below, major) < 0) return false;
  glob_t matches = {0};
  bool found = glob(pattern, GLOB_NOCHECK, NULL, &matches) == 0 && load(matches.gl_pathv[0], cupti);
  globfree(&matches);
  free(pattern);
  return found;
}

static bool load_beside(const char *file, const char *below, int major, struct dl_phdr_info *cupti) {
  const char *slash = file ? strrchr(file, '/') : NULL;
  return slash && load_from(file, slash - file, below, major, cupti);
}

/* Where toolkits and Python's wheels keep it, seen from the runtime library and
 * from the interpreter. */
static bool load_programs_own(int major, struct dl_phdr_info *cupti) {
  static const char *const places[] = {"", "/../../cuda_cupti/lib", "/../extras/CUPTI/lib64", "/../../../extras/CUPTI/lib64"};
  char version[32];
  snprintf(version, sizeof version, "libcudart.so.%d", major);
  struct dl_phdr_info runtime;
  if (holder_of(gb_next_symbol("cudaRuntimeGetVersion", version), &runtime))
    for (size_t i = 0; i < sizeof places / sizeof *places; i++)
      if (load_beside(runtime.dlpi_name, places[i], major, cupti)) return true;
  return load_beside((const char *)getauxval(AT_EXECFN), "/../lib/python3*/*-packages/nvidia/*/lib", major, cupti);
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
  if (gb.cupti_path) return load(gb.cupti_path, cupti);
  /* A CUPTI of a newer major version than the driver's cannot work. */
  int version = 0, (*get_version)(int *) = gb_symbol_target(GB_F_cuDriverGetVersion);
  if (!get_version || get_version(&version) != 0) return false;
  for (int major = version / 1000; major >= OLDEST_MAJOR; major--)
    if (load_programs_own(major, cupti)) return true;
  for (int major = version / 1000; major >= OLDEST_MAJOR; major--)
    if (load_installed(major, cupti)) return true;
  return false;
}
