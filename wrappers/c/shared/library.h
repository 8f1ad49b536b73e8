/* The preloaded library's state, and what its parts offer each other. */
#ifndef GB_LIBRARY_H
#define GB_LIBRARY_H

#define _GNU_SOURCE
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <time.h>

#include "wrapper.h"

#pragma GCC visibility push(hidden)

#include "clock.h"
#include "python.h"

#define gb_load(address) __atomic_load_n(address, __ATOMIC_ACQUIRE)
#define gb_store(address, value) __atomic_store_n(address, value, __ATOMIC_RELEASE)
#define gb_add(address, value) __atomic_fetch_add(address, value, __ATOMIC_RELAXED)
#define gb_swap_if(address, old, value) __sync_bool_compare_and_swap(address, old, value)

/* For what a sanitizer calls as it starts, should this library be built with one. */
#define GB_BEFORE_SANITIZERS __attribute__((no_sanitize_address))

/* Keeps the code of a launch on few pages. */
#define GB_HOT __attribute__((hot))

/* Restores errno when the enclosing block ends. */
#define GB_KEEP_ERRNO __attribute__((cleanup(gb_restore_errno))) const int gb_errno = errno
static inline void gb_restore_errno(const int *saved) { errno = *saved; }

/* A lock that works before libc is ready, and that a forked child can reset. */
typedef int gb_lock;
static inline void gb_acquire(gb_lock *lock) {
  while (!gb_swap_if(lock, 0, 1)) sched_yield();
}
static inline void gb_release(gb_lock *lock) { gb_store(lock, 0); }

static inline uint32_t gb_hash(uint64_t key, int bits) { return key * GB_HASH_FACTOR >> (64 - bits); }

static inline bool gb_makes_work(int role) { return role == GB_ROLE_COPY || role == GB_ROLE_SUBMIT || role == GB_ROLE_KERNEL; }

enum gb_link { GB_UNLINKED, GB_LINKING, GB_LINKED, GB_LINK_FAILED };

enum { GB_CUPTI_TARGETS = 64 };

struct gb_state {
  /* What every call reads comes first: a framework empties the caches between
   * calls, and then each line and each page is a miss. */
  _Alignas(64) struct gb_shared *shared;
  int driver_started;
  uint32_t handle_epoch; /* grows when handles may be reused */
  void (*errand)(void);  /* for a thread to run as it next calls CUDA, until it clears this */
  int captures;          /* those that are open */
  bool recording, sampling;
  bool timing; /* CUPTI runs for us */
  bool light;  /* no CUPTI, and few stacks for launches */
  bool uses_events; /* to measure some launches, in place of CUPTI */
  char roles[GB_FUNCTION_END];

  /* Fixed by gb_configure. */
  int configured;
  bool active; /* started by gpublame */
  pid_t collector;
  uid_t user; /* at the start */
  char socket[64], program[64];
  const char *cupti_path, *cupti_folders, *range, *rank_variables; /* NULL if unset or empty */
  size_t settings_used;
  char settings[8192];
  pthread_key_t thread_key;

  void *targets[2][GB_FUNCTION_END]; /* by enum gb_route */
  void *cupti_targets[GB_CUPTI_TARGETS]; /* see cupti_clients.c */
  bool has_targets;
  uint64_t published_changes;

  int link; /* enum gb_link */
  char rank[sizeof((struct gb_status *)0)->rank];
  uint32_t chunk_count; /* of the shared ones that are mapped */
  bool uses_cuda;
  bool is_worker;        /* known to serve a process that uses CUDA */
  bool may_have_workers; /* so its forks are sampled, should it come to use CUDA */

  uint32_t first_control; /* enum gb_control */
  gb_lock switching;
  uint64_t ranges_started;

  gb_lock threads_lock;
  struct gb_thread *threads;
  struct sigaction program_action; /* what the program thinks the sampling signal does */
};
extern struct gb_state gb;

/* Whether a thread may be observed now. Only GB_IN_PROGRAM lets a sample touch
 * the thread's ring and stacks; GB_IN_TARGET, the driver's own code, lets it say
 * where a call is from that may never return. */
enum gb_level { GB_IN_PROGRAM, GB_IN_RUNTIME, GB_IN_DRIVER, GB_IN_TARGET };

struct gb_thread {
  volatile int level; /* enum gb_level */
  bool ready;         /* for CUDA calls */
  struct gb_call *runtime_call;
  /* The outermost call's frame record, and what it held. Only while the level says so. */
  struct {
    const uint64_t *frame;
    uint64_t return_address;
  } entry;
  uint64_t stack_low, stack_high;
  uint64_t context;
  uint64_t last_stream; /* of the latest recorded call */
  uint32_t handle_epoch, names_epoch;
  uint32_t last_shape; /* of the latest work */
  struct {
    uint64_t anchor, kernel, latest, count;
    int64_t spent_until;
  } launches; /* see light_stacks.c */
  bool launches_functions; /* rather than CUkernels */

  struct gb_thread_slot *slot;
  struct gb_chunk *chunk;
  bool slot_refused;

  struct gb_workspace *workspace;
  int64_t wait_start; /* of the latest wait or copy */

  struct {
    uint64_t key;
    int64_t recorded_at;
    uint32_t answers;
  } poll;

  int tid;
  int timer;
  bool listed, armed;
  bool masked, missed_ticks, counted_masked; /* of blocking the sampling signal */
  int32_t until_tick;
  int last_failure; /* of a call that is recorded only if slow */
  int exit_rounds;
  bool locked_for_fork;
  int64_t asks_at; /* next, whether the run uses CUDA */
  int64_t cpu_time;
  /* Ticks that fell inside a CUDA call, for gb_leave to record. */
  int64_t deferred_time, deferred_weight;
  struct gb_thread *next, *previous;
};
extern __thread struct gb_thread gb_self __attribute__((tls_model("initial-exec")));

static inline void gb_set_level(struct gb_thread *thread, int level) {
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  thread->level = level;
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* escape.c */
bool gb_end_escaped_call(struct gb_thread *thread, uint64_t here);

/* Whether a thread, whose stack has come to `here`, is outside all calls. One that was
 * left by longjmp or an exception shows by its frame being gone. */
__attribute__((no_sanitize_address)) static inline bool gb_is_in_program(struct gb_thread *thread, const void *here) {
  if (thread->level == GB_IN_PROGRAM) return true;
  uint64_t frame = (uint64_t)thread->entry.frame;
  if (frame <= thread->stack_low || frame >= thread->stack_high || (uint64_t)here < thread->stack_low || (uint64_t)here >= thread->stack_high) return false;
  return ((uint64_t)here >= frame || ((const uint64_t *)frame)[1] != thread->entry.return_address) && gb_end_escaped_call(thread, (uint64_t)here);
}

enum { GB_BRANCH_BITS = 15, GB_MAX_CHECKS = (3 + GB_HAS_LINK_REGISTER) * GB_MAX_FRAMES + 1 + GB_HAS_LINK_REGISTER };

/* One word of the stack that a walk depended on. */
struct __attribute__((packed, aligned(4))) gb_check {
  uint32_t place; /* in words, above the frame record that the walk began at */
  uint64_t value;
};

/* Memory that starts as none, and may move as it grows. */
struct gb_region {
  void *bytes;
  size_t size;
};

/* A thread's large tables, mapped on demand so that its stack and its thread-local data stay
 * small. Address space may be limited too, so the largest grow only as they are used. */
struct gb_workspace {
  uint8_t signal_stack[192 << 10]; /* the program's SA_ONSTACK handlers land here too */
  uint32_t generation, known_count, arena_used;
  struct gb_region arena, mirror, python;
  uint64_t frames[GB_MAX_FRAMES];
  struct gb_check checks[GB_MAX_CHECKS];
  uint64_t named[1 << GB_NAME_BITS];
  uint32_t branches[1 << GB_BRANCH_BITS]; /* open addressing: an index into arena, or 0 */
};

/* process.c */
void gb_configure(void);
void gb_notice_fork(void); /* one that ran no fork handler */
void gb_read_rank(void);

/* link.c */
extern union gb_lineage {
  bool has_mapping; /* gb.shared is this process's own: the kernel clears it in any child */
  _Alignas(GB_LARGEST_PAGE) char page[GB_LARGEST_PAGE];
} gb_lineage;
bool gb_link_to_collector(void);
bool gb_run_uses_cuda(void);
void gb_wake_collector(void);
void gb_pause_if_abandoned(void);
void gb_tell_of_other_user(void);

/* address_space.c; all safe in a signal handler */
void *gb_map(size_t size, int file); /* as mmap does; only the pages in use take memory */
bool gb_grow(struct gb_region *region, size_t least); /* what it gains is zeros */
void gb_unmap(struct gb_region *region);
size_t gb_address_limit(void);

/* deep_binding.c */
void gb_finish_deep_load(void);

/* patch.c */
bool gb_protect(uintptr_t address, size_t size, int protection);
bool gb_overwrite(void *address, const void *content, size_t size); /* whatever its protection, which stays */

/* window.c */
static inline bool gb_is_wanted(void) { return (gb_load(&gb.shared->status.control) & GB_CONTROL_MASK) == GB_CONTROL_RECORD; }
void gb_follow_control(void);
void gb_record_mark(struct gb_thread *thread, enum gb_mark_kind kind, uint64_t id, const char *name, struct gb_site site);
void gb_profiler_switched(struct gb_thread *thread, bool on);

/* thread.c */
void gb_list_thread(struct gb_thread *thread);
bool gb_prepare_thread(struct gb_thread *thread);
bool gb_map_workspace(struct gb_thread *thread); /* safe in a signal handler */
void gb_thread_exits(void *thread);
void gb_threads_after_fork(void);

/* ring.c; all safe in a signal handler */
bool gb_open_ring(struct gb_thread *thread);
void *gb_reserve(struct gb_thread *thread, enum gb_record_kind kind, size_t size);
void gb_commit(struct gb_thread *thread, const struct gb_header *record);

/* stacks.c; each returns the stack's number */
uint32_t gb_call_stack(struct gb_thread *thread, const uint64_t *frame); /* of the caller of that frame record */
uint32_t gb_interrupted_stack(struct gb_thread *thread, const struct gb_registers *registers);

/* light_stacks.c */
void gb_begin_launch_context(struct gb_thread *thread, struct gb_site site);
uint32_t gb_next_launch_context(struct gb_thread *thread, uint64_t kernel, uint64_t shape);
bool gb_needs_launch_stack(struct gb_thread *thread, uint32_t context, int64_t now);

/* mirror.c */
bool gb_share_stack(struct gb_thread *thread, uint64_t from, uint64_t to);

/* capture.c */
void gb_capture_began(uint64_t stream);
void gb_capture_ends(uint64_t stream);
void gb_captures_before_call(const struct gb_call *call);
bool gb_is_capturing(void);
void gb_captures_after_fork(void);

/* objects.c */
typedef int gb_visitor(struct dl_phdr_info *object, size_t size, void *data);
void gb_each_object(gb_visitor *visit, void *data);
void gb_lock_objects(void);
bool gb_try_to_lock_objects(void);
void gb_visit_objects(gb_visitor *visit, void *data); /* with that lock held */
void gb_unlock_objects(void);
void gb_objects_after_fork(void);
void *gb_loader_looked_up(void *address);

/* loader.c */
bool gb_object_holds(const struct dl_phdr_info *object, const void *address);
bool gb_object_at(const void *address, struct dl_phdr_info *object);
void *gb_object_symbol(const struct dl_phdr_info *object, const char *name, const char *version);
void *gb_object_definition(const struct dl_phdr_info *object, const char *name, const char *version); /* for a linked caller */
const char *gb_object_soname(const struct dl_phdr_info *object); /* or else its file's name */
struct gb_relocations {
  const ElfW(Rela) *first, *end; /* those of its data that name a symbol */
  const ElfW(Sym) *symbols;
  const char *strings;
} gb_object_relocations(const struct dl_phdr_info *object), gb_object_call_relocations(const struct dl_phdr_info *object);
const char *gb_object_needs(const struct dl_phdr_info *object, unsigned index); /* a dependency's name, or NULL past the last */
void *gb_next_symbol(const char *name, const char *version);
void *gb_cached_next_symbol(void **cache, const char *name);

/* The definition of a libc function that this library overrides. */
#define GB_NEXT(name) \
  ({ static void *next; (__typeof__(&name))gb_cached_next_symbol(&next, #name); })

/* What the function behind GB_HOOK_CODE returns, in two registers. With no answer, the hook jumps
 * to `next`, so that the loader sees the original caller and sets dlerror as it would have. */
struct gb_outcome {
  void *answer, *next;
};

/* lookup.c */
void *gb_symbol_target(unsigned function);
void gb_forget_unloaded_targets(void);

/* modules.c */
void gb_publish_modules(void);

/* driver.c */
void gb_start_driver(bool before_contexts);
void gb_note_context(struct gb_thread *thread);
void gb_name_launched_kernel(struct gb_thread *thread, uint64_t handle);
void gb_name_kernel(struct gb_thread *thread, uint64_t key, const char *name);

/* signals.c */
void gb_start_sampling(void);

/* endings.c, go_exit.c */
void gb_watch_endings(void (*flush)(void)); /* which must be safe in a signal handler */
void gb_before_ending(void);
void gb_nap(void);
bool gb_replaces_default(int signal);
int gb_set_default_action(int signal, struct sigaction *old);
void gb_hide_fatal_handler(struct sigaction *action);
void gb_hook_go_exit(void);
#define GB_GO_LANDMARK "_cgo_topofstack" /* every program and library that uses cgo exports it */

/* sampler.c */
void gb_on_tick(int signal, siginfo_t *info, void *context);
void gb_set_masked(struct gb_thread *thread, bool masked);
void gb_arm(struct gb_thread *thread); /* with threads_lock held */
void gb_disarm(struct gb_thread *thread);
void gb_record_sample(struct gb_thread *thread, struct gb_site site, int64_t time, int64_t weight);

/* gputime.c */
void gb_switch_timing(bool on, bool before_contexts);
void gb_timing_after_fork(void);

/* events.c */
void gb_end_measuring(struct gb_call *call, int result);
void gb_read_measurements(struct gb_thread *thread, const struct gb_call *call);

/* cupti_find.c, cupti.c */
bool gb_find_cupti(struct dl_phdr_info *cupti);
bool gb_is_correlated(uint32_t cupti_id);
static inline bool gb_is_timing(void) { return gb_load(&gb.timing); }

/* cupti_clients.c */
void *gb_cupti_looked_up(const char *name, void *address);

/* cupti_records.c */
void gb_translate_activity(struct gb_thread *thread, const void *activity);

#pragma GCC visibility pop

#endif
