/* Publishing which file is mapped where, and noticing when one is unloaded. */
#include "library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/auxv.h>

struct counts {
  uint64_t loads, unloads;
};

static int visit_counts(struct dl_phdr_info *object, size_t size, void *data) {
  (void)size;
  *(struct counts *)data = (struct counts){object->dlpi_adds, object->dlpi_subs};
  return 1;
}

static void read_build_id(const struct dl_phdr_info *object, const ElfW(Phdr) *segment, struct gb_module *module) {
  size_t round = segment->p_align == 8 ? 7 : 3;
  const char *at = (const char *)(object->dlpi_addr + segment->p_vaddr), *end = at + segment->p_filesz;
  if (!gb_object_holds(object, at) || !gb_object_holds(object, end - 1)) return;
  while (at + sizeof(ElfW(Nhdr)) <= end) {
    const ElfW(Nhdr) *note = (const void *)at;
    const char *content = at + ((sizeof *note + note->n_namesz + round) & ~round);
    at = content + ((note->n_descsz + round) & ~round);
    if (at <= end && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 && memcmp(note + 1, "GNU", 4) == 0 &&
        note->n_descsz <= sizeof module->build_id) {
      module->build_id_size = note->n_descsz;
      memcpy(module->build_id, content, note->n_descsz);
    }
  }
}

/* A path that is unknown or does not fit stays empty, and the collector asks /proc. */
static void read_path(const struct dl_phdr_info *object, struct gb_module *module) {
  static char resolved[PATH_MAX]; /* under the objects' lock; too large for a small stack */
  const char *path = object->dlpi_name;
  if (module->start == getauxval(AT_SYSINFO_EHDR)) path = "[vdso]";
  else if (!path[0] && !getauxval(AT_BASE)) path = NULL; /* run as `ld.so PROGRAM`, so the executable is the loader */
  else if (path[0] != '/') path = realpath(path[0] ? path : "/proc/self/exe", resolved);
  if (path && strlen(path) < sizeof module->path) strcpy((char *)module->path, path);
}

static void read_layout(const struct dl_phdr_info *object, struct gb_module *module) {
  module->bias = object->dlpi_addr;
  module->start = UINT64_MAX;
  for (int i = 0; i < object->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
    if (segment->p_type == PT_NOTE) read_build_id(object, segment, module);
    if (segment->p_type != PT_LOAD) continue;
    uint64_t start = object->dlpi_addr + segment->p_vaddr;
    if (start < module->start) module->start = start;
    if (start + segment->p_memsz > module->end) module->end = start + segment->p_memsz;
  }
}

/* One pass over the loader's list, which keeps the order of ours. */
struct survey {
  uint32_t cursor, known;
  bool any_unloaded;
};

static void retire_up_to(struct survey *survey, uint32_t end) {
  for (; survey->cursor < end; survey->cursor++) {
    struct gb_module *module = &gb.shared->modules[survey->cursor];
    if (module->end_generation) continue;
    gb_store(&module->end_generation, gb.shared->status.generation + 1);
    survey->any_unloaded = true;
  }
}

static int visit_module(struct dl_phdr_info *object, size_t size, void *data) {
  (void)size;
  struct survey *survey = data;
  struct gb_status *status = &gb.shared->status;
  struct gb_module seen = {0};
  read_layout(object, &seen);
  for (uint32_t i = survey->cursor; i < survey->known; i++) {
    const struct gb_module *module = &gb.shared->modules[i];
    if (module->end_generation || module->start != seen.start || module->end != seen.end ||
        memcmp(module->build_id, seen.build_id, sizeof seen.build_id) != 0)
      continue;
    retire_up_to(survey, i);
    survey->cursor++;
    return 0;
  }
  if (status->module_count >= GB_MAX_MODULES) return 0;
  read_path(object, &seen);
  seen.first_generation = status->generation;
  gb.shared->modules[status->module_count] = seen;
  gb_store(&status->module_count, status->module_count + 1);
  return 0;
}

void gb_publish_modules(void) {
  if (gb_load(&gb.link) != GB_LINKED) return;
  struct counts counts = {0};
  gb_lock_objects();
  gb_visit_objects(visit_counts, &counts);
  if (gb.published_changes != counts.loads + counts.unloads) {
    gb.published_changes = counts.loads + counts.unloads;
    struct gb_status *status = &gb.shared->status;
    struct survey survey = {.known = status->module_count < GB_MAX_MODULES ? status->module_count : GB_MAX_MODULES};
    gb_visit_objects(visit_module, &survey);
    retire_up_to(&survey, survey.known);
    if (survey.any_unloaded) gb_store(&status->generation, status->generation + 1);
  }
  gb_unlock_objects();
}

static uint64_t publish_and_count_unloads(void) {
  GB_KEEP_ERRNO;
  struct counts counts = {0};
  gb_publish_modules();
  gb_each_object(visit_counts, &counts);
  return counts.unloads;
}

GB_EXPORT int dlclose(void *handle) {
  gb_notice_fork();
  if (!gb_load(&gb.has_targets) && gb_load(&gb.link) != GB_LINKED) return GB_NEXT(dlclose)(handle);
  uint64_t unloads = publish_and_count_unloads();
  int result = GB_NEXT(dlclose)(handle);
  if (publish_and_count_unloads() != unloads) gb_forget_unloaded_targets();
  return result;
}
