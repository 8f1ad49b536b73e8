/* Where the calls of wrapped libraries lead. A program may hold several releases of
 * one, privately and under other file names, so the answer depends on the caller. */
#include "library.h"

#include "libraries.h"

__thread void *gb_routed_target;
__thread struct gb_library_call gb_library_call;

#if GB_HAS_LIBRARIES

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

/* A definition, and the table entry that is used for it. It fits a word, so that it changes atomically. */
typedef union {
  struct {
    uint64_t address : 47; /* less its GB_CODE_ZERO_BITS */
    uint64_t described : 1; /* the entry's signature is this release's */
    uint64_t function : 16;
  };
  uint64_t word;
} destination;

struct call_site {
  const void *caller;
  uint32_t id;
  destination to;
};

enum { SITE_BITS = 16, MOST_SITES = 1 << (SITE_BITS - 1) };

static struct {
  destination trampolines[GB_TRAMPOLINES][GB_LIBRARY_FUNCTIONS];
  uint32_t site_count;
  uint16_t slots[1 << SITE_BITS]; /* open addressing: an index into sites, or 0 */
  struct call_site sites[MOST_SITES];
} routes;

static void *address_of(destination to) { return (void *)((uintptr_t)to.address << GB_CODE_ZERO_BITS); }

static const struct gb_library_function *facts_of(unsigned function) { return &gb_library_functions[function - GB_RUNTIME_END]; }

/* Not strcmp, which a sanitizer that calls dlsym as it starts has replaced. */
GB_BEFORE_SANITIZERS static int compare_with(unsigned place, const char *name) {
  const char *own = gb_functions[gb_library_order[place]].name;
  while (*own && *own == *name) own++, name++;
  return (unsigned char)*own - (unsigned char)*name;
}

GB_BEFORE_SANITIZERS static bool is_named(unsigned place, const char *name) { return place < GB_LIBRARY_FUNCTIONS && compare_with(place, name) == 0; }

GB_BEFORE_SANITIZERS static unsigned first_place(const char *name) {
  unsigned low = 0, high = GB_LIBRARY_FUNCTIONS;
  while (low < high) {
    unsigned middle = (low + high) / 2;
    if (compare_with(middle, name) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}

GB_BEFORE_SANITIZERS bool gb_is_library_function(const char *name) { return is_named(first_place(name), name); }

/* libcublas.so.12 is also libcublas.so.12.9.1, and a wheel's libcublas-1a2b3c4d.so.12. */
static bool is_release(const char *name, const char *soname) {
  const char *ending = strstr(soname, ".so");
  if (strncmp(name, soname, ending - soname) != 0) return false;
  name += ending - soname;
  if (name[0] == '-' && strspn(name + 1, "0123456789abcdef") == 8) name += 9;
  size_t common = strnlen(name, strlen(ending));
  return common >= 3 && strncmp(name, ending, common) == 0 && (!name[common] || name[common] == '.') &&
         (!ending[common] || ending[common] == '.');
}

static destination destination_of(const char *name, void *address) {
  unsigned place = first_place(name);
  destination first = {{(uintptr_t)address >> GB_CODE_ZERO_BITS, false, gb_library_order[place]}};
  struct dl_phdr_info object;
  /* Only a symbol's default version is what the header declares. */
  if (!gb_object_at(address, &object) || gb_object_symbol(&object, name, NULL) != address) return first;
  const char *definer = gb_object_soname(&object);
  for (; is_named(place, name); place++)
    for (const char *soname = facts_of(gb_library_order[place])->sonames; *soname; soname += strlen(soname) + 1)
      if (is_release(definer, soname)) return (destination){{first.address, true, gb_library_order[place]}};
  return first;
}

struct definition_search {
  const char *name, *version;
  const void *candidates[2]; /* if set, only these count */
  bool past_us;
  unsigned count;
  void *first;
};

static int visit_definer(struct dl_phdr_info *object, size_t size, void *data) {
  (void)size;
  struct definition_search *search = data;
  void *address = search->past_us ? gb_object_definition(object, search->name, search->version) : NULL;
  search->past_us |= gb_object_holds(object, &routes);
  bool chooses = search->candidates[0] || search->candidates[1];
  if (!address || (chooses && address != search->candidates[0] && address != search->candidates[1])) return 0;
  if (search->count++ == 0) search->first = address;
  return 0;
}

static void *ask_loader(void *scope, const struct definition_search *search) {
  void *address = search->version ? GB_NEXT(dlvsym)(scope, search->name, search->version) : GB_NEXT(dlsym)(scope, search->name);
  if (!address) dlerror();
  return address;
}

/* Of several definitions the loader would have taken a global one, if that was
 * there in time, and otherwise one from the caller's own dependencies. */
static void *definition_for(uint32_t id, const void *caller) {
  struct definition_search search = {.name = gb_functions[id & 0xffff].name, .version = gb_symbol_versions[(id >> 16) - GB_TRAMPOLINES]};
  gb_each_object(visit_definer, &search);
  if (search.count <= 1) return search.first;
  /* The loader's lookup would pass over a standalone library's hidden wrapper. */
  struct dl_phdr_info object;
  if (gb_object_at(search.first, &object) && gb_object_symbol(&object, search.name, search.version) != search.first) return search.first;
  search.candidates[0] = ask_loader(RTLD_NEXT, &search);
  void *handle = gb_object_at(caller, &object) && object.dlpi_name[0] ? dlopen(object.dlpi_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  if (handle) {
    search.candidates[1] = ask_loader(handle, &search);
    GB_NEXT(dlclose)(handle);
  }
  search.count = search.past_us = 0;
  gb_each_object(visit_definer, &search);
  return search.first;
}

static __attribute__((noinline, cold)) destination find_destination(uint32_t id, const void *caller) {
  GB_KEEP_ERRNO;
  gb_configure();
  gb_store(&gb.has_targets, true);
  void *address = definition_for(id, caller);
  return address ? destination_of(gb_functions[id & 0xffff].name, address) : (destination){.word = 0};
}

/* Returns NULL once the table is full. */
static struct call_site *call_site_of(uint32_t id, const void *caller) {
  for (uint32_t at = gb_hash((uintptr_t)caller ^ (uint64_t)id << 32, SITE_BITS);; at = (at + 1) % (1 << SITE_BITS)) {
    uint32_t index = gb_load(&routes.slots[at]);
    if (!index) {
      if (gb_load(&routes.site_count) >= MOST_SITES - 1 || (index = gb_add(&routes.site_count, 1) + 1) >= MOST_SITES) return NULL;
      routes.sites[index] = (struct call_site){.caller = caller, .id = id};
      if (!gb_swap_if(&routes.slots[at], 0, index)) continue;
    }
    if (routes.sites[index].caller == caller && routes.sites[index].id == id) return &routes.sites[index];
  }
}

static inline destination route(uint32_t id, const void *caller) {
  extern const char __ehdr_start[] __attribute__((visibility("hidden"))), _etext[] __attribute__((visibility("hidden")));
  if (id >> 16 < GB_TRAMPOLINES) return (destination){.word = gb_load(&routes.trampolines[id >> 16][(id & 0xffff) - GB_RUNTIME_END].word)};
  /* A wrapped function has ended by jumping to another. */
  if ((const char *)caller >= __ehdr_start && (const char *)caller < _etext) caller = gb_routed_target;
  struct call_site *site = call_site_of(id, caller);
  destination to = {.word = site ? gb_load(&site->to.word) : 0};
  if (to.word) return to;
  to = find_destination(id, caller);
  if (site) gb_store(&site->to.word, to.word);
  return to;
}

void *gb_behind_stub(const void *stub, const void *caller) {
  return address_of(route(gb_field32(stub, GB_STUB_ID_OFFSET), caller));
}

static bool is_observed(destination to) {
  return gb.active && gb.roles[to.function] != GB_ROLE_SKIP && (GB_FORWARDS_LIBRARIES || to.described);
}

void *gb_library_looked_up(const char *name, void *address) {
  if (!address || gb_is_stub(address)) return address;
  gb_configure();
  destination to = destination_of(name, address);
  if (!is_observed(to)) return address;
  gb_store(&gb.has_targets, true);
  for (unsigned way = 0, index = to.function - GB_RUNTIME_END; way < GB_TRAMPOLINES; way++) {
    uint64_t *word = &routes.trampolines[way][index].word;
    if (gb_swap_if(word, 0, to.word) || gb_load(word) == to.word) return gb_stubs + GB_STUB_SIZE * (way * GB_LIBRARY_FUNCTIONS + index);
  }
  return address;
}

void gb_forget_library_targets(void) {
  for (uint32_t index = 1; index <= gb_load(&routes.site_count) && index < MOST_SITES; index++) gb_store(&routes.sites[index].to.word, 0);
  struct dl_phdr_info loaded = {0};
  for (unsigned way = 0; way < GB_TRAMPOLINES; way++) {
    for (unsigned index = 0; index < GB_LIBRARY_FUNCTIONS; index++) {
      uint64_t *word = &routes.trampolines[way][index].word;
      destination to = {.word = gb_load(word)};
      if (to.word && !gb_object_at(address_of(to), &loaded)) gb_swap_if(word, to.word, 0);
    }
  }
}

/* The caller was bound to a stub where the loader would have found nothing. */
static __thread uint16_t missing_function __attribute__((tls_model("initial-exec")));

static int call_missing(void) {
  int failure = facts_of(missing_function)->failure;
  if (failure) return failure;
  dprintf(STDERR_FILENO, "%s: symbol lookup error: undefined symbol: %s\n", program_invocation_name, gb_functions[missing_function].name);
  _exit(127);
}

/* Returned in two registers. The router jumps to the address if stack_bytes is 0.
 * Otherwise it calls it, with a copy of that much of the stack for arguments. */
struct next_step {
  void *address;
  uint64_t stack_bytes;
};

#if GB_FORWARDS_LIBRARIES
/* A library's call counts as a use of CUDA, except NVML's, which launchers and monitors make. */
static __attribute__((noinline, cold)) void prepare_thread(unsigned function) {
  if (strcmp(facts_of(function)->sonames, "libnvidia-ml.so.1") == 0) return;
  GB_KEEP_ERRNO;
  gb_set_level(&gb_self, GB_IN_DRIVER);
  gb_notice_fork();
  gb_prepare_thread(&gb_self);
  gb_set_level(&gb_self, GB_IN_PROGRAM);
}
#endif

/* Notes an outermost call. The copy is generous, since the program's release may take
 * more than the table's. A coroutine's stack may end anywhere, so its calls go unnoted. */
static inline uint64_t begin_forwarding(destination to, const uint64_t *frame) {
#if GB_FORWARDS_LIBRARIES
  enum { SPARE_BYTES = 128, SPARE_BYTES_FOR_A_STRANGER = 2048 };
  uint64_t arguments = gb_frame_top(frame);
  if (gb_self.level != GB_IN_PROGRAM || gb_in_library(frame)) return 0;
  if (!gb_self.ready) prepare_thread(to.function);
  if (arguments < gb_self.stack_low || arguments + 16 > gb_self.stack_high) return 0;
  gb_library_call.frame = NULL;
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  gb_library_call.return_address = frame[1];
  gb_library_call.function = to.function;
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  gb_library_call.frame = frame;
  uint64_t bytes = facts_of(to.function)->stack_bytes + (to.described ? SPARE_BYTES : SPARE_BYTES_FOR_A_STRANGER), room = gb_self.stack_high - arguments;
  return (bytes < room ? bytes : room) & -16;
#else
  (void)to, (void)frame;
  return 0;
#endif
}

__attribute__((used, visibility("hidden"))) struct next_step gb_route_call(uint32_t id, const uint64_t *frame) {
  destination to = route(id, (void *)frame[1]);
  if (!to.word) {
    missing_function = id;
    return (struct next_step){call_missing, 0};
  }
  gb_routed_target = address_of(to);
  if (!is_observed(to)) return (struct next_step){address_of(to), 0};
  return (struct next_step){GB_FORWARDS_LIBRARIES ? address_of(to) : gb_functions[to.function].trampoline, begin_forwarding(to, frame)};
}

__asm__(GB_ROUTER_CODE);

#endif
