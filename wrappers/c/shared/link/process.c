/* A process's life: its settings, its start, and fork. */
#include "library.h"

#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

struct gb_state gb;

static void before_fork(void) { gb_self.locked_for_fork = gb_try_to_lock_objects(); }

static void after_fork_in_parent(void) {
  if (gb_self.locked_for_fork) gb_unlock_objects();
}

/* The child starts again: it has neither the parent's mapping nor its timers. */
static void after_fork_in_child(void) {
  GB_KEEP_ERRNO;
  gb_objects_after_fork();
  gb_captures_after_fork();
  if (gb.shared) gb.first_control = gb.recording ? GB_CONTROL_RECORD : GB_CONTROL_PAUSE;
  gb.recording = gb.first_control == GB_CONTROL_RECORD;
  gb.switching = 0;
  gb.link = GB_UNLINKED;
  gb.shared = NULL;
  gb.is_worker |= gb.uses_cuda;
  gb.uses_cuda = false;
  gb.driver_started = 0;
  gb.published_changes = 0;
  gb_timing_after_fork();
  gb_threads_after_fork();
  if (gb.may_have_workers) gb_start_sampling();
}

/* _Fork and clone make such children. */
void gb_notice_fork(void) {
  if (gb_load(&gb.shared) && !gb_lineage.has_mapping) after_fork_in_child();
}

/* A program that sets its title, as vLLM's workers do, writes over its first environment. */
static const char *copy_of_setting(const char *name) {
  const char *value = getenv(name);
  if (!value || !value[0]) return NULL;
  size_t size = strlen(value) + 1;
  if (size > sizeof gb.settings - gb.settings_used) return value;
  gb.settings_used += size;
  return memcpy(gb.settings + gb.settings_used - size, value, size);
}

void gb_read_rank(void) {
  for (const char *rest = gb.rank_variables; rest && *rest; rest += strspn(rest, ":")) {
    char name[64] = "";
    size_t length = strcspn(rest, ":");
    if (length < sizeof name) memcpy(name, rest, length);
    rest += length;
    const char *value = getenv(name);
    size_t digits = value ? strspn(value, "0123456789") : 0;
    if (digits && digits < sizeof gb.rank && !value[digits]) {
      strncpy(gb.rank, value, sizeof gb.rank - 1);
      return;
    }
  }
}

static void read_environment(void) {
  const char *socket = getenv("GPUBLAME_SOCKET"), *roles = getenv("GPUBLAME_ROLES");
  memset(gb.roles, GB_ROLE_SKIP, sizeof gb.roles);
  if (!socket || !roles || strlen(socket) >= sizeof gb.socket || strlen(roles) != GB_FUNCTION_END - 1) return;
  /* NVTX loads the library, behind libc, into a process that has lost LD_PRELOAD. */
  if (!GB_NEXT(sigaction)) return;
  if (pthread_key_create(&gb.thread_key, gb_thread_exits) != 0) return;
  strcpy(gb.socket, socket);
  memcpy(gb.roles + 1, roles, GB_FUNCTION_END - 1);
  gb.range = copy_of_setting("GPUBLAME_RANGE");
  gb.cupti_path = copy_of_setting("GPUBLAME_CUPTI");
  gb.cupti_folders = copy_of_setting("GPUBLAME_CUPTI_FOLDERS");
  gb.light = copy_of_setting("GPUBLAME_LIGHT");
  gb.rank_variables = copy_of_setting("GPUBLAME_RANK_VARIABLES");
  gb_read_rank();
  const char *control = getenv("GPUBLAME_CONTROL"), *collector = getenv("GPUBLAME_PID");
  gb.collector = collector ? atoi(collector) : 0;
  gb.user = geteuid();
  gb.first_control = control ? atoi(control) & GB_CONTROL_MASK : GB_CONTROL_RECORD;
  gb.recording = gb.first_control == GB_CONTROL_RECORD;
  /* The file's name, not argv[0], which a program may fill with anything. */
  const char *path = (const char *)getauxval(AT_EXECFN), *slash = path ? strrchr(path, '/') : NULL;
  if (path) strncpy(gb.program, slash ? slash + 1 : path, sizeof gb.program - 1);
  gb.active = true;
}

/* Any entry point may run first: other libraries' constructors precede ours. */
void gb_configure(void) {
  enum { NOT_YET, UNDER_WAY, DONE };
  if (gb_load(&gb.configured) == DONE) return;
  if (!gb_swap_if(&gb.configured, NOT_YET, UNDER_WAY)) {
    while (gb_load(&gb.configured) != DONE) sched_yield();
    return;
  }
  GB_KEEP_ERRNO;
  read_environment();
  gb_store(&gb.configured, DONE);
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/* What pthread_atfork calls. Ours must be the first handlers, which run nearest to
 * the fork: another's may wait for a thread that needs the objects' lock, or use CUDA in
 * the child. A sanitizer can come here before there is an environment. */
GB_EXPORT int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *owner) {
  if (environ) gb_configure();
  return GB_NEXT(__register_atfork)(prepare, parent, child, owner);
}

static int visit_likely_user(struct dl_phdr_info *object, size_t size, void *found) {
  (void)size;
  if (gb_object_holds(object, &gb)) return 0;
  return *(bool *)found = gb_object_symbol(object, "Py_IsInitialized", NULL) || gb_object_symbol(object, "cuInit", NULL) ||
                          gb_object_symbol(object, "cudaRuntimeGetVersion", NULL);
}

/* Those that gpublame inherited as ignored, and could not pass on so. */
static void ignore_inherited_signals(void) {
  char *setting = getenv("GPUBLAME_IGNORE");
  if (!setting) return;
  uint64_t signals = strtoull(setting, NULL, 10);
  /* What later programs inherit is up to this one. */
  memset(setting, '0', strlen(setting));
  for (int number = 1; signals; number++, signals >>= 1) {
    struct sigaction action;
    if (signals & 1 && sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_DFL) signal(number, SIG_IGN);
  }
}

/* A process may start before the one that it works for first uses CUDA, and may be its parent.
 * So Python and CUDA programs get timers anyway, and ask from time to time. */
__attribute__((constructor)) static void start(void) {
  GB_KEEP_ERRNO;
  gb_configure();
  if (!gb.active) return;
  ignore_inherited_signals();
  gb_list_thread(&gb_self);
  gb_each_object(visit_likely_user, &gb.may_have_workers);
  gb.is_worker = gb_run_uses_cuda();
  if (!gb.is_worker && !gb.may_have_workers) return;
  /* Neither a tick nor a fork handler can safely ask the loader. */
  gb_find_python();
  gb_start_sampling();
}
