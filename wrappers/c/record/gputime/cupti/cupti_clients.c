/* Making way for a program that uses CUPTI itself. CUPTI has one set of buffer callbacks,
 * one clock and one set of enabled kinds. So we step aside before any call that touches
 * them, and follow what the program enables, to know when it has finished. */
#include "cupti_state.h"

struct gb_cupti_client gb_cupti_client;

enum use { CONFIGURES, ENABLES, DISABLES, ENABLES_DRIVER_CALL, ENABLES_RUNTIME_CALL, ENABLES_CONTEXT, SETS_CALLBACKS, SETS_CALLBACKS_V2,
           SETS_CLOCK, SETS_THREAD_IDS, READS_CLOCK, ENABLES_V2, DISABLES_V2, SUBSCRIBES, USES_SUBSCRIBER, UNSUBSCRIBES, FINALIZES };

/* Each takes four words at most. */
#define FUNCTIONS(each)                                      \
  each(cuptiActivityDisable, DISABLES)                       \
  each(cuptiActivityDisable_v2, DISABLES_V2)                 \
  each(cuptiActivityEnable, ENABLES)                         \
  each(cuptiActivityEnableAndDump, ENABLES)                  \
  each(cuptiActivityEnableAndDump_v2, ENABLES_V2)            \
  each(cuptiActivityEnableContext, ENABLES_CONTEXT)          \
  each(cuptiActivityEnableDriverApi, ENABLES_DRIVER_CALL)    \
  each(cuptiActivityEnableRuntimeApi, ENABLES_RUNTIME_CALL)  \
  each(cuptiActivityEnable_v2, ENABLES_V2)                   \
  each(cuptiActivityFlushAll, CONFIGURES)                    \
  each(cuptiActivityRegisterCallbacks, SETS_CALLBACKS)       \
  each(cuptiActivityRegisterCallbacks_v2, SETS_CALLBACKS_V2) \
  each(cuptiActivityRegisterTimestampCallback, SETS_CLOCK)   \
  each(cuptiActivitySetAttribute, CONFIGURES)                \
  each(cuptiActivitySetAttribute_v2, USES_SUBSCRIBER)        \
  each(cuptiFinalize, FINALIZES)                             \
  each(cuptiGetTimestamp, READS_CLOCK)                       \
  each(cuptiSetThreadIdType, SETS_THREAD_IDS)                \
  each(cuptiSubscribe_v2, SUBSCRIBES)                        \
  each(cuptiUnsubscribe, UNSUBSCRIBES)

#define NUMBER(name, use) F_##name,
enum { FUNCTIONS(NUMBER) FUNCTION_COUNT };

/* How a function is reached. */
enum route { BY_LOOKUP, LINKED_TO_12, LINKED_TO_13, ROUTES };
_Static_assert(FUNCTION_COUNT * ROUTES <= GB_CUPTI_TARGETS, "gb.cupti_targets is too short");

typedef int cupti_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t);
static int serve(unsigned function, enum route route, const void *caller, const uintptr_t *arguments);

#define HOOK(symbol, name, route) \
  int symbol(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d) { return serve(F_##name, route, __builtin_return_address(0), (uintptr_t[]){a, b, c, d}); }
#define EXPORT(name, major) \
  GB_EXPORT HOOK(gb_##name##_##major, name, LINKED_TO_##major) __asm__(".symver gb_" #name "_" #major ", " #name "@libcupti.so." #major);
#define HOOKS(name, use) static HOOK(name, name, BY_LOOKUP) EXPORT(name, 12) EXPORT(name, 13)
FUNCTIONS(HOOKS)

#define ENTRY(name, use) {#name, use, name},
static const struct {
  const char *name;
  enum use use;
  cupti_function *trampoline;
} functions[] = {FUNCTIONS(ENTRY)};

static struct gb_cupti_client *const client = &gb_cupti_client;

static bool follows_clients(void) { return gb.active && !gb.light; }

bool gb_is_client_collecting(void) { return gb_load(&client->calls) || gb_load(&client->kinds[0]) || gb_load(&client->kinds[1]); }

bool gb_is_client_idle(void) {
  return !gb_is_client_collecting() && gb_load(&client->buffers) <= 0 && !gb_load(&client->uses_subscriber) && !gb_load(&client->keeps_cupti);
}

uint64_t gb_client_time(void) { return client->clock ? client->clock() : (uint64_t)gb_clock(CLOCK_REALTIME); }

static void note_kind(uint32_t kind, bool on) {
  uint64_t *word = &client->kinds[kind / 64 % 2], bit = 1ull << kind % 64;
  if (on) __atomic_fetch_or(word, bit, __ATOMIC_RELEASE);
  else __atomic_fetch_and(word, ~bit, __ATOMIC_RELEASE);
}

static void note_finalize(void) {
  /* Before CUDA 12.6, starting CUPTI again crashes a program that has graphs. */
  enum { VERSION_12_6 = 24 };
  *client = (struct gb_cupti_client){.calls = client->calls, .keeps_cupti = client->keeps_cupti || gb_cupti.version < VERSION_12_6};
  gb_cupti.correlation_base = gb_cupti.last_correlation;
}

static void note_success(enum use use, const uintptr_t *arguments) {
  switch (use) {
  case ENABLES:
  case DISABLES: note_kind(arguments[0], use == ENABLES); break;
  case ENABLES_DRIVER_CALL:
  case ENABLES_RUNTIME_CALL:
    if ((uint8_t)arguments[1]) note_kind(use == ENABLES_DRIVER_CALL ? GB_ACTIVITY_DRIVER : GB_ACTIVITY_RUNTIME, true);
    break;
  case ENABLES_CONTEXT: gb_store(&client->keeps_cupti, true); break;
  case SETS_CLOCK: client->clock = (uint64_t (*)(void))arguments[0]; break;
  case SETS_THREAD_IDS: client->thread_id_type = arguments[0]; break;
  case ENABLES_V2:
  case DISABLES_V2: note_kind(arguments[1], use == ENABLES_V2); __attribute__((fallthrough));
  case SETS_CALLBACKS_V2:
  case USES_SUBSCRIBER:
  case UNSUBSCRIBES: gb_store(&client->uses_subscriber, use != UNSUBSCRIBES); break;
  case FINALIZES: note_finalize(); break;
  default: break;
  }
}

/* Our use of CUPTI has settled that there is one subscriber at a time. A client that
 * offers to share is refused for that, so it asks again without the offer. */
static int subscribe(cupti_function *target, const uintptr_t *arguments) {
  const uint8_t *given = (const uint8_t *)arguments[3];
  size_t size = given ? gb_field64(given, 0) : 0;
  int error = target(arguments[0], arguments[1], arguments[2], arguments[3]);
  if (size <= GB_SUBSCRIBER_SHARES || !given[GB_SUBSCRIBER_SHARES]) return error;
  /* Several subscribers cannot be followed. */
  if (!error) gb_store(&client->keeps_cupti, true);
  uint8_t parameters[256];
  if (error != GB_ERROR_OTHER_SUBSCRIBER || !gb_load(&gb_cupti.attached) || size > sizeof parameters) return error;
  memcpy(parameters, given, size);
  parameters[GB_SUBSCRIBER_SHARES] = false;
  return target(arguments[0], arguments[1], arguments[2], (uintptr_t)parameters);
}

static int call_for_client(enum use use, cupti_function *target, const uintptr_t *arguments) {
  if (use == SETS_CALLBACKS && arguments[0] && arguments[1]) {
    gb_store(&client->complete, (gb_complete_callback *)arguments[1]);
    gb_store(&client->request, (gb_request_callback *)arguments[0]);
    return target((uintptr_t)gb_lend_buffer, (uintptr_t)gb_take_buffer, 0, 0);
  }
  if (use == SETS_CALLBACKS_V2 && arguments[1] && arguments[2] && !client->keeps_cupti) {
    gb_store(&client->complete_v2, (gb_complete_callback_v2 *)arguments[2]);
    gb_store(&client->request_v2, (gb_request_callback_v2 *)arguments[1]);
    return target(arguments[0], (uintptr_t)gb_lend_buffer_v2, (uintptr_t)gb_take_buffer_v2, 0);
  }
  return use == SUBSCRIBES ? subscribe(target, arguments) : target(arguments[0], arguments[1], arguments[2], arguments[3]);
}

static cupti_function *target_of(unsigned function, enum route route) {
  void **cache = &gb.cupti_targets[function * ROUTES + route], *address = gb_load(cache);
  if (address) return address;
  GB_KEEP_ERRNO;
  gb_configure();
  address = gb_next_symbol(functions[function].name, route == BY_LOOKUP ? NULL : route == LINKED_TO_12 ? "libcupti.so.12" : "libcupti.so.13");
  gb_store(&gb.has_targets, true);
  gb_store(cache, address);
  return address;
}

static int serve(unsigned function, enum route route, const void *caller, const uintptr_t *arguments) {
  cupti_function *target = target_of(function, route);
  if (!target) return GB_ERROR_NOT_FOUND;
  enum use use = functions[function].use;
  /* CUPTI may call its own functions while it serves us. */
  bool is_client = follows_clients() && !gb_is_calling_cupti() && !gb_object_holds(&gb_cupti.library, caller);
  if (is_client && use == READS_CLOCK && arguments[0] && gb_is_timing()) return *(uint64_t *)arguments[0] = gb_client_time(), 0;
  if (!is_client || use == READS_CLOCK || (use == UNSUBSCRIBES && !client->uses_subscriber)) return target(arguments[0], arguments[1], arguments[2], arguments[3]);
  /* The lock in gb_yield_cupti orders this before any later question of gb_is_client_idle. */
  gb_add(&client->calls, 1);
  gb_yield_cupti();
  int error = call_for_client(use, target, arguments);
  if (!error) note_success(use, arguments);
  __atomic_fetch_sub(&client->calls, 1, __ATOMIC_RELEASE);
  gb_reclaim_cupti_later();
  return error;
}

/* Returns the function to hand out in place of the one that dlsym found, if any.
 * The driver serves only the copy of CUPTI that started first, even after
 * cuptiFinalize. So a program that brings a second one gets the first. */
void *gb_cupti_looked_up(const char *name, void *address) {
  gb_configure();
  if (!address || !follows_clients()) return NULL;
  bool is_other_copy = gb_load(&gb_cupti.attached) && !gb_object_holds(&gb_cupti.library, address);
  void *replacement = is_other_copy ? gb_object_symbol(&gb_cupti.library, name, NULL) : NULL;
  for (unsigned function = 0; function < FUNCTION_COUNT; function++) {
    /* Proton finds CUPTI's file by the address of cuptiUnsubscribe, so that stays CUPTI's where it can. */
    if (strcmp(name, functions[function].name) != 0 || (functions[function].use == UNSUBSCRIBES && !client->uses_subscriber)) continue;
    gb_store(&gb.has_targets, true);
    gb_store(&gb.cupti_targets[function * ROUTES + BY_LOOKUP], replacement ? replacement : address);
    return functions[function].trampoline;
  }
  return replacement;
}
