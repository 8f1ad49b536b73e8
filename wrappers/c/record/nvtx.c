/* NVTX ranges. NVTX has no library to wrap: each module that uses it asks the one
 * named in NVTX_INJECTION64_PATH to fill in a table of functions. */
#include "library.h"

#include <wchar.h>

enum { ASCII = 1, WIDE = 2, REGISTERED = 3 };

/* What NVTX answers with no tool attached, and so what programs expect. */
enum { NO_DEPTH = -2 };

struct attributes {
  uint8_t ignored[32];
  int32_t message_type;
  const void *message;
};

typedef char name_buffer[GB_MAX_RANGE_NAME + 1];

static const char *narrow(const wchar_t *wide, name_buffer buffer) {
  size_t length = 0;
  for (; *wide && length + 4 <= GB_MAX_RANGE_NAME; wide++) {
    uint32_t c = *wide;
    int more = c < 0x80 ? 0 : c < 0x800 ? 1 : c < 0x10000 ? 2 : 3;
    buffer[length++] = more ? (0xff80 >> more | c >> 6 * more) & 0xff : c;
    while (more--) buffer[length++] = 0x80 | (c >> 6 * more & 0x3f);
  }
  buffer[length] = 0;
  return buffer;
}

/* A registered string's handle is our copy of it. */
static const char *text_of(int type, const void *message, name_buffer buffer) {
  if (!message || type < ASCII || type > REGISTERED) return "";
  return type == WIDE ? narrow(message, buffer) : message;
}

static void mark(enum gb_mark_kind kind, uint64_t id, int type, const void *message) {
  struct gb_thread *thread = &gb_self;
  if (!gb_is_in_program(thread, __builtin_frame_address(0))) return;
  GB_KEEP_ERRNO;
  gb_set_level(thread, GB_IN_DRIVER);
  name_buffer buffer;
  bool begins = kind == GB_MARK_PUSH || kind == GB_MARK_START;
  gb_list_thread(thread);
  if (gb_link_to_collector() && gb_open_ring(thread))
    gb_record_mark(thread, kind, id, begins ? text_of(type, message, buffer) : NULL, (struct gb_site){0});
  gb_set_level(thread, GB_IN_PROGRAM);
}

static int push(uint64_t domain, int type, const void *message) {
  mark(GB_MARK_PUSH, domain, type, message);
  return NO_DEPTH;
}

static uint64_t start(int type, const void *message) {
  uint64_t id = gb_add(&gb.ranges_started, 1) + 1;
  mark(GB_MARK_START, id, type, message);
  return id;
}

static int domain_push(uint64_t domain, const struct attributes *a) { return push(domain, a ? a->message_type : 0, a ? a->message : NULL); }
static int push_with(const struct attributes *a) { return domain_push(0, a); }
static int push_ascii(const char *name) { return push(0, ASCII, name); }
static int push_wide(const wchar_t *name) { return push(0, WIDE, name); }

static int domain_pop(uint64_t domain) {
  mark(GB_MARK_POP, domain, 0, NULL);
  return NO_DEPTH;
}
static int pop(void) { return domain_pop(0); }

static uint64_t start_with(const struct attributes *a) { return start(a ? a->message_type : 0, a ? a->message : NULL); }
static uint64_t start_ascii(const char *name) { return start(ASCII, name); }
static uint64_t start_wide(const wchar_t *name) { return start(WIDE, name); }
static void end(uint64_t id) { mark(GB_MARK_END, id, 0, NULL); }

/* Range ids are unique in the process, so these need no domain. */
static uint64_t domain_start(__attribute__((unused)) uint64_t domain, const struct attributes *a) { return start_with(a); }
static void domain_end(__attribute__((unused)) uint64_t domain, uint64_t id) { end(id); }

static const char *register_ascii(__attribute__((unused)) uint64_t domain, const char *text) {
  GB_KEEP_ERRNO;
  return text ? strndup(text, GB_MAX_RANGE_NAME) : NULL;
}

static const char *register_wide(uint64_t domain, const wchar_t *text) {
  name_buffer buffer;
  return register_ascii(domain, text_of(WIDE, text, buffer));
}

/* One name is one domain, whichever module creates it. */
static uint64_t create_domain_ascii(const char *name) {
  uint64_t hash = 1;
  for (; name && *name; name++) hash = (hash ^ (unsigned char)*name) * GB_HASH_FACTOR;
  return hash | 1;
}

static uint64_t create_domain_wide(const wchar_t *name) {
  name_buffer buffer;
  return create_domain_ascii(text_of(WIDE, name, buffer));
}

struct callbacks {
  size_t size;
  int (*get_table)(int module, void ****table, unsigned *size);
};

static void fill(const struct callbacks *callbacks, int module, void *const *functions, unsigned count) {
  void ***table;
  unsigned size;
  if (!callbacks->get_table(module, &table, &size)) return;
  for (unsigned id = 0; id < count && id < size; id++)
    if (functions[id] && table[id]) *table[id] = functions[id];
}

GB_EXPORT int InitializeInjectionNvtx2(const void *(*get_export_table)(uint32_t)) {
  enum { CALLBACKS_TABLE = 1, CORE_MODULE = 1, DOMAIN_MODULE = 5 };
  /* By NVTX's callback ids. */
  static void *const core[] = {[4] = start_with, start_ascii, start_wide, end, push_with, push_ascii, push_wide, pop};
  static void *const domains[] = {[2] = domain_start, domain_end, domain_push, domain_pop,
                                  [10] = register_ascii, register_wide, create_domain_ascii, create_domain_wide};
  gb_configure();
  const struct callbacks *callbacks = get_export_table(CALLBACKS_TABLE);
  if (!gb.active || !callbacks) return 0;
  fill(callbacks, CORE_MODULE, core, sizeof core / sizeof *core);
  fill(callbacks, DOMAIN_MODULE, domains, sizeof domains / sizeof *domains);
  return 1;
}
