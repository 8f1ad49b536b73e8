/* Seeing the calls of a library that was loaded with RTLD_DEEPBIND. The loader binds it to
 * its own dependencies ahead of us, so its references are pointed at our functions afterwards. */
#include "library.h"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "libraries.h"

enum { MOST_DEPENDENCIES = 512 };

/* This thread's latest dlopen, if that is deep and has not been dealt with. */
static __thread __attribute__((tls_model("initial-exec"))) struct {
  uint32_t name; /* a hash of the file's, or 0 */
  uint32_t earlier_loads;
} request;

/* Where the loader looks first, in its order. */
static struct {
  struct dl_phdr_info objects[MOST_DEPENDENCIES], self;
  bool is_new[MOST_DEPENDENCIES];
  unsigned count;
  uint32_t loaded, visited, old_count; /* of all objects */
  const char *wanted;
} scope;

static const char *file_name(const char *path) { return strrchr(path, '/') ? strrchr(path, '/') + 1 : path; }

static uint32_t hash_of_name(const char *path) {
  uint32_t hash = 5381;
  for (const char *c = file_name(path); *c; c++) hash = hash * 33 + (unsigned char)*c;
  return hash | 1u << 31;
}

static int visit_load_count(struct dl_phdr_info *object, size_t size, void *loads) {
  (void)size;
  *(uint32_t *)loads = object->dlpi_adds;
  return 1;
}

static int visit_to_count(struct dl_phdr_info *object, size_t size, void *unused) {
  (void)size, (void)unused;
  if (gb_object_holds(object, &gb)) scope.self = *object;
  scope.loaded++;
  return 0;
}

/* Adds the library that was asked for, or else the one that scope.wanted names. */
static int visit_member(struct dl_phdr_info *object, size_t size, void *unused) {
  (void)size, (void)unused;
  bool is_new = scope.visited++ >= scope.old_count;
  if (scope.wanted ? strcmp(gb_object_soname(object), scope.wanted) != 0 && strcmp(file_name(object->dlpi_name), file_name(scope.wanted)) != 0
                   : !is_new || hash_of_name(object->dlpi_name) != request.name)
    return 0;
  for (unsigned i = 0; i < scope.count; i++)
    if (scope.objects[i].dlpi_phdr == object->dlpi_phdr) return 1;
  scope.is_new[scope.count] = is_new;
  scope.objects[scope.count++] = *object;
  return 1;
}

static void add_member(const char *name) {
  scope.wanted = name;
  scope.visited = 0;
  if (scope.count < MOST_DEPENDENCIES) gb_visit_objects(visit_member, NULL);
}

static void find_scope(void) {
  uint32_t loads = 0;
  scope.count = scope.loaded = 0;
  gb_visit_objects(visit_load_count, &loads);
  gb_visit_objects(visit_to_count, NULL);
  uint32_t added = loads - request.earlier_loads;
  scope.old_count = added < scope.loaded ? scope.loaded - added : 0;
  add_member(NULL);
  for (unsigned i = 0; i < scope.count; i++) {
    const char *needed;
    for (unsigned n = 0; (needed = gb_object_needs(&scope.objects[i], n)); n++) add_member(needed);
  }
}

/* A reference that the loader binds within the scope, and that may be one to a function of ours. */
struct binding {
  void **slot;
  const char *name, *version;
  void *definition, *own;
  struct dl_phdr_info object;
};

static bool find_binding(const char *name, struct binding *binding) {
  bool may_have_version = strncmp(name + strspn(name, "_"), "cu", 2) == 0;
  void *own = gb_object_symbol(&scope.self, name, "GPUBLAME");
  for (unsigned i = 0; (own || may_have_version) && i < scope.count; i++) {
    if (!(binding->definition = gb_object_symbol(&scope.objects[i], name, NULL))) continue;
    binding->name = name;
    binding->version = own ? NULL : gb_object_soname(&scope.objects[i]);
    return (binding->own = own ? own : gb_object_symbol(&scope.self, name, binding->version));
  }
  return false;
}

/* Finds the next of them from a place on. Returns false after the last. */
static bool next_binding(unsigned *member, size_t *index, struct binding *binding) {
  for (; *member < scope.count; ++*member, *index = 0) {
    const struct dl_phdr_info *object = &scope.objects[*member];
    if (!scope.is_new[*member]) continue;
    struct gb_relocations data = gb_object_relocations(object), calls = gb_object_call_relocations(object);
    for (size_t data_count = data.end - data.first; *index < data_count + (calls.end - calls.first);) {
      bool is_call = *index >= data_count;
      const ElfW(Rela) *entry = is_call ? calls.first + (*index - data_count) : data.first + *index;
      ++*index;
      const ElfW(Sym) *symbol = &data.symbols[ELF64_R_SYM(entry->r_info)];
      if (!symbol->st_name || symbol->st_shndx != SHN_UNDEF || entry->r_addend || !(is_call || GB_IS_ADDRESS(ELF64_R_TYPE(entry->r_info)))) continue;
      if (!find_binding(data.strings + symbol->st_name, binding)) continue;
      binding->slot = (void **)(object->dlpi_addr + entry->r_offset);
      binding->object = *object;
      return true;
    }
  }
  return false;
}

/* What stands in for the definition must lead to that same one, which is what the library asked for. */
static void *replacement_for(const struct binding *binding) {
#if GB_HAS_LIBRARIES
  if (gb_is_library_function(binding->name)) return gb_library_looked_up(binding->name, binding->definition);
#endif
  void *address = binding->definition;
  gb_looked_up(binding->name, &address);
  if (address != binding->definition) return address;
  /* Through these it finds the driver, so another interposer in between must be put up with. */
  bool finds_others = strcmp(binding->name, "dlsym") == 0 || strcmp(binding->name, "dlopen") == 0;
  return finds_others || gb_next_symbol(binding->name, binding->version) == binding->definition ? binding->own : address;
}

/* The loader has finished with the pages that it makes read-only. */
static void rebind(const struct binding *binding, void *address) {
  const struct dl_phdr_info *object = &binding->object;
  uintptr_t slot = (uintptr_t)binding->slot, page = getauxval(AT_PAGESZ);
  bool is_writable = false, is_locked = false;
  for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
    uintptr_t start = object->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
    is_writable |= segment->p_type == PT_LOAD && segment->p_flags & PF_W && start <= slot && slot < end;
    is_locked |= segment->p_type == PT_GNU_RELRO && (start & -page) <= slot && slot < (end & -page);
  }
  if (!is_writable || (is_locked && !gb_protect(slot, sizeof address, PROT_READ | PROT_WRITE))) return;
  memcpy(binding->slot, &address, sizeof address);
  if (is_locked) gb_protect(slot, sizeof address, PROT_READ);
}

static __attribute__((noinline, cold)) void rebind_new_objects(void) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  GB_KEEP_ERRNO;
  pthread_mutex_lock(&lock);
  gb_lock_objects();
  find_scope();
  gb_unlock_objects();
  if (scope.count) request.name = 0;
  struct binding binding;
  size_t index = 0;
  for (unsigned member = 0; next_binding(&member, &index, &binding);) {
    void *address = replacement_for(&binding);
    if (address != binding.definition) rebind(&binding, address);
  }
  pthread_mutex_unlock(&lock);
}

GB_BEFORE_SANITIZERS void gb_finish_deep_load(void) {
  if (request.name) rebind_new_objects();
  request.name = 0;
}

/* Every library's _init calls this, for gprof's sake, once all are relocated and before
 * its constructors. One that was linked without _init waits for the next dlsym. */
GB_BEFORE_SANITIZERS GB_EXPORT void __gmon_start__(void) {
  if (request.name) rebind_new_objects();
}

/* Never answers itself, since the loader must see the original caller. */
GB_BEFORE_SANITIZERS __attribute__((used, visibility("hidden"))) struct gb_outcome gb_dlopen(const char *path, int flags) {
  gb_finish_deep_load();
  if (path && flags & RTLD_DEEPBIND && !(flags & RTLD_NOLOAD) && (gb_configure(), gb.active)) {
    gb_each_object(visit_load_count, &request.earlier_loads);
    request.name = hash_of_name(path);
  }
  return (struct gb_outcome){NULL, GB_NEXT(dlopen)};
}

__asm__(GB_HOOK_CODE(dlopen));
