/* Finding symbols in the loaded objects. The loader's own dlsym would disturb
 * dlerror, and cannot see a library that was loaded privately. */
#include "library.h"

#include <sys/auxv.h>

bool gb_object_holds(const struct dl_phdr_info *object, const void *address) {
  for (int i = 0; i < object->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
    if (segment->p_type == PT_LOAD && (uintptr_t)address - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz) return true;
  }
  return false;
}

struct holder_search {
  const void *address;
  struct dl_phdr_info *object;
  bool found;
};

static int visit_holder(struct dl_phdr_info *object, size_t size, void *data) {
  (void)size;
  struct holder_search *search = data;
  if (!gb_object_holds(object, search->address)) return 0;
  *search->object = *object;
  return search->found = true;
}

bool gb_object_at(const void *address, struct dl_phdr_info *object) {
  struct holder_search search = {address, object, false};
  gb_each_object(visit_holder, &search);
  return search.found;
}

struct dynamic {
  uintptr_t bias;
  const ElfW(Sym) *symbols;
  const char *strings;
  const uint32_t *gnu_hash, *sysv_hash;
  const ElfW(Half) *versions;
  const char *definitions;
  uintptr_t soname; /* in strings, or 0 */
  const ElfW(Dyn) *entries;
  const ElfW(Rela) *relocations, *call_relocations;
  size_t relocation_bytes, relative_count, call_relocation_bytes;
};

GB_BEFORE_SANITIZERS static struct dynamic read_dynamic(uintptr_t bias, const ElfW(Dyn) *entry) {
  struct dynamic tables = {.bias = bias, .entries = entry};
  for (; entry && entry->d_tag != DT_NULL; entry++) {
    /* The loader relocates some of these entries and not others. */
    const void *table = (void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < bias ? bias : 0));
    switch (entry->d_tag) {
    case DT_SYMTAB: tables.symbols = table; break;
    case DT_STRTAB: tables.strings = table; break;
    case DT_GNU_HASH: tables.gnu_hash = table; break;
    case DT_HASH: tables.sysv_hash = table; break;
    case DT_VERSYM: tables.versions = table; break;
    case DT_VERDEF: tables.definitions = table; break;
    case DT_RELA: tables.relocations = table; break;
    case DT_RELASZ: tables.relocation_bytes = entry->d_un.d_val; break;
    case DT_RELACOUNT: tables.relative_count = entry->d_un.d_val; break;
    case DT_JMPREL: tables.call_relocations = table; break;
    case DT_PLTRELSZ: tables.call_relocation_bytes = entry->d_un.d_val; break;
    case DT_SONAME: tables.soname = entry->d_un.d_val; break;
    }
  }
  return tables;
}

/* Not strcmp, for the sake of gb_cached_next_symbol. */
GB_BEFORE_SANITIZERS static bool same_text(const char *a, const char *b) {
  while (*a && *a == *b) a++, b++;
  return *a == *b;
}

/* With no version asked for, the default one matches. */
GB_BEFORE_SANITIZERS static bool has_version(const struct dynamic *tables, uint32_t index, const char *version) {
  enum { HIDDEN = 0x8000 };
  ElfW(Half) number = tables->versions ? tables->versions[index] : VER_NDX_GLOBAL;
  if (!version) return !(number & HIDDEN);
  /* As for the loader, an unversioned definition serves any version. */
  if (number == VER_NDX_GLOBAL) return true;
  for (const char *at = tables->definitions; at;) {
    const ElfW(Verdef) *definition = (const void *)at;
    if (definition->vd_ndx == (number & ~HIDDEN))
      return same_text(tables->strings + ((const ElfW(Verdaux) *)(at + definition->vd_aux))->vda_name, version);
    at = definition->vd_next ? at + definition->vd_next : NULL;
  }
  return false;
}

GB_BEFORE_SANITIZERS static bool defines(const struct dynamic *tables, uint32_t index, const char *name, const char *version) {
  const ElfW(Sym) *symbol = &tables->symbols[index];
  return symbol->st_shndx != SHN_UNDEF && same_text(tables->strings + symbol->st_name, name) && has_version(tables, index, version);
}

GB_BEFORE_SANITIZERS static uint32_t search_gnu_hash(const struct dynamic *tables, const char *name, const char *version) {
  uint32_t hash = 5381, bucket_count = tables->gnu_hash[0], first = tables->gnu_hash[1];
  for (const char *c = name; *c; c++) hash = hash * 33 + (unsigned char)*c;
  const uint32_t *buckets = tables->gnu_hash + 4 + tables->gnu_hash[2] * (sizeof(ElfW(Addr)) / 4);
  uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0;
  if (!index) return 0;
  for (const uint32_t *link = buckets + bucket_count + (index - first);; link++, index++) {
    if ((*link | 1) == (hash | 1) && defines(tables, index, name, version)) return index;
    if (*link & 1) return 0;
  }
}

GB_BEFORE_SANITIZERS static uint32_t search_sysv_hash(const struct dynamic *tables, const char *name, const char *version) {
  uint32_t hash = 0, bucket_count = tables->sysv_hash[0];
  for (const char *c = name; *c; c++) {
    hash = (hash << 4) + (unsigned char)*c;
    hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
  }
  const uint32_t *buckets = tables->sysv_hash + 2, *chain = buckets + bucket_count;
  uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0;
  while (index && !defines(tables, index, name, version)) index = chain[index];
  return index;
}

GB_BEFORE_SANITIZERS static void *find_symbol(struct dynamic tables, const char *name, const char *version) {
  uint32_t index = tables.gnu_hash    ? search_gnu_hash(&tables, name, version)
                   : tables.sysv_hash ? search_sysv_hash(&tables, name, version)
                                      : 0;
  if (!index) return NULL;
  void *address = (void *)(tables.bias + tables.symbols[index].st_value);
  /* Such a symbol is a function that chooses the definition to suit the processor. */
  return ELF64_ST_TYPE(tables.symbols[index].st_info) == STT_GNU_IFUNC ? ((void *(*)(uint64_t))address)(GB_RESOLVER_ARGUMENT) : address;
}

static struct dynamic dynamic_of(const struct dl_phdr_info *object) {
  const ElfW(Dyn) *entries = NULL;
  for (int i = 0; i < object->dlpi_phnum; i++)
    if (object->dlpi_phdr[i].p_type == PT_DYNAMIC) entries = (void *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
  return read_dynamic(object->dlpi_addr, entries);
}

void *gb_object_symbol(const struct dl_phdr_info *object, const char *name, const char *version) {
  return find_symbol(dynamic_of(object), name, version);
}

const char *gb_object_soname(const struct dl_phdr_info *object) {
  struct dynamic tables = dynamic_of(object);
  const char *slash = strrchr(object->dlpi_name, '/');
  return tables.soname ? tables.strings + tables.soname : slash ? slash + 1 : object->dlpi_name;
}

struct gb_relocations gb_object_relocations(const struct dl_phdr_info *object) {
  struct dynamic tables = dynamic_of(object);
  const ElfW(Rela) *all = tables.relocations;
  if (!all) return (struct gb_relocations){NULL, NULL, tables.symbols, tables.strings};
  return (struct gb_relocations){all + tables.relative_count, all + tables.relocation_bytes / sizeof *all, tables.symbols, tables.strings};
}

struct gb_relocations gb_object_call_relocations(const struct dl_phdr_info *object) {
  struct dynamic tables = dynamic_of(object);
  const ElfW(Rela) *all = tables.call_relocations;
  return (struct gb_relocations){all, all ? all + tables.call_relocation_bytes / sizeof *all : NULL, tables.symbols, tables.strings};
}

const char *gb_object_needs(const struct dl_phdr_info *object, unsigned index) {
  struct dynamic tables = dynamic_of(object);
  for (const ElfW(Dyn) *entry = tables.entries; entry && entry->d_tag != DT_NULL; entry++)
    if (entry->d_tag == DT_NEEDED && index-- == 0) return tables.strings + entry->d_un.d_val;
  return NULL;
}

/* The wrappers of a standalone library have gpublame's hidden version. It calls
 * gpublame's in turn, but one of gpublame's libraries never calls another. */
void *gb_object_definition(const struct dl_phdr_info *object, const char *name, const char *version) {
  void *address = gb_object_symbol(object, name, version);
  if (address || version || !(address = gb_object_symbol(object, name, "GPUBLAME"))) return address;
#ifndef GB_STANDALONE
  if (strncmp(gb_object_soname(object), "libgpublame", strlen("libgpublame")) == 0) return NULL;
#endif
  return address;
}

struct symbol_search {
  const char *name, *version;
  bool past_us;
  void *address;
};

static int visit_definer(struct dl_phdr_info *object, size_t size, void *data) {
  (void)size;
  struct symbol_search *search = data;
  if (search->past_us) return (search->address = gb_object_definition(object, search->name, search->version)) != NULL;
  search->past_us = gb_object_holds(object, &gb);
  return 0;
}

/* The first definition in an object loaded after this library. */
void *gb_next_symbol(const char *name, const char *version) {
  struct symbol_search search = {name, version, false, NULL};
  gb_each_object(visit_definer, &search);
  return search.address;
}

/* For glibc's functions. It calls none of them: it runs in signal handlers, and in
 * the dlsym of a sanitizer that has replaced them and is not yet ready. It needs no
 * lock, since the walk ends among the objects that are never unloaded. */
GB_BEFORE_SANITIZERS void *gb_cached_next_symbol(void **cache, const char *name) {
  void *address = gb_load(cache);
  if (address) return address;
  bool past_us = false;
  for (const struct link_map *object = _r_debug.r_map; object && !address; object = object->l_next) {
    if (past_us) address = find_symbol(read_dynamic(object->l_addr, object->l_ld), name, NULL);
    past_us |= object->l_ld == _DYNAMIC;
  }
  gb_store(cache, address);
  return address;
}
