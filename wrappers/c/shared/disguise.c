/* Keeping the libraries' stubs from changing what a program finds out about itself. */
#include "library.h"

#include "libraries.h"

#if GB_HAS_LIBRARIES

#include <dlfcn.h>

/* Programs find a library's folder by the address of one of its functions. */
static const void *undisguised(const void *address, const void *caller) {
  if (!gb_is_stub(address) || ((const char *)address - gb_stubs) % GB_STUB_SIZE != 0) return address;
  const void *definition = gb_behind_stub(address, caller);
  return definition ? definition : address;
}

GB_EXPORT int dladdr(const void *address, Dl_info *info) { return GB_NEXT(dladdr)(undisguised(address, __builtin_return_address(0)), info); }

GB_EXPORT int dladdr1(const void *address, Dl_info *info, void **extra, int flags) {
  return GB_NEXT(dladdr1)(undisguised(address, __builtin_return_address(0)), info, extra, flags);
}

enum { BATCH = 64 };

/* One pass over the objects, which finds a batch of the weak references to stubs. */
struct weak_search {
  uint64_t loads;
  int64_t objects, old_objects;
  size_t passed_over, count;
  void **references[BATCH];
};

static int count_object(struct dl_phdr_info *object, size_t size, void *data) {
  (void)size;
  struct weak_search *search = data;
  search->objects++;
  if (object->dlpi_adds == search->loads) return 1;
  search->old_objects = search->objects - (int64_t)(object->dlpi_adds - search->loads);
  return 0;
}

static int find_weak_references(struct dl_phdr_info *object, size_t size, void *data) {
  (void)size;
  struct weak_search *search = data;
  search->loads = object->dlpi_adds;
  if (search->objects++ < search->old_objects) return 0;
  struct gb_relocations table = gb_object_relocations(object);
  for (const ElfW(Rela) *entry = table.first; entry < table.end; entry++) {
    if (!GB_IS_ADDRESS(ELF64_R_TYPE(entry->r_info))) continue;
    const ElfW(Sym) *symbol = &table.symbols[ELF64_R_SYM(entry->r_info)];
    void **reference = (void **)(object->dlpi_addr + entry->r_offset);
    if (ELF64_ST_BIND(symbol->st_info) != STB_WEAK || symbol->st_shndx != SHN_UNDEF || !gb_is_stub(*reference)) continue;
    if (search->passed_over) search->passed_over--;
    else search->references[search->count++] = reference;
    if (search->count == BATCH) return 1;
  }
  return 0;
}

/* The page is read-only by now, and changing that could race with the loader. */
static bool clear_reference(void **reference) { return gb_overwrite(reference, &(void *){NULL}, sizeof *reference); }

/* How many objects had been loaded at the last search; 0 until the program starts. */
static uint64_t searched_loads;

static void clear_weak_references(uint64_t loads) {
  GB_KEEP_ERRNO;
  struct weak_search search = {.loads = loads};
  gb_each_object(count_object, &search);
  if (search.objects == 1) return;
  size_t kept = 0;
  do {
    search.objects = search.count = 0;
    search.passed_over = kept;
    gb_each_object(find_weak_references, &search);
    for (size_t i = 0; i < search.count; i++) {
      void **reference = search.references[i];
      kept += gb_behind_stub(*reference, reference) || !clear_reference(reference);
    }
  } while (search.count == BATCH);
  gb_store(&searched_loads, search.loads);
}

/* The loader binds a weak reference to a stub even where no library has the function. */
__attribute__((constructor)) static void clear_at_start(void) { clear_weak_references(0); }

GB_BEFORE_SANITIZERS void gb_clear_new_weak_references(void) {
  uint64_t loads = gb_load(&searched_loads);
  if (loads) clear_weak_references(loads);
}

#endif
