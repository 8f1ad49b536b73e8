/* A thread's life: listing it for the sampler, its tables, and its end. */
#include "library.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

__thread struct gb_thread gb_self;

extern void *__libc_stack_end;

static void find_stack(struct gb_thread *thread) {
  if (thread->tid == getpid()) {
    /* pthread_getattr_np would parse /proc here. The kernel keeps at least
     * 128 MB below the main stack free of other mappings. */
    const uint64_t least = 128ull << 20, most = 4ull << 30;
    struct rlimit limit = {0};
    getrlimit(RLIMIT_STACK, &limit);
    thread->stack_high = (uint64_t)__libc_stack_end;
    thread->stack_low = thread->stack_high - (limit.rlim_cur < least ? least : limit.rlim_cur > most ? most : limit.rlim_cur);
    return;
  }
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
  void *low;
  size_t size;
  if (pthread_attr_getstack(&attributes, &low, &size) == 0) {
    thread->stack_low = (uint64_t)low;
    thread->stack_high = thread->stack_low + size;
  }
  pthread_attr_destroy(&attributes);
}

static bool blocks_sampling_signal(void) {
  sigset_t blocked;
  return pthread_sigmask(SIG_BLOCK, NULL, &blocked) != 0 || sigismember(&blocked, SIGURG);
}

static void join_list(struct gb_thread *thread) {
  thread->tid = syscall(SYS_gettid);
  thread->masked = blocks_sampling_signal();
  if (!thread->stack_high) find_stack(thread);
  gb_acquire(&gb.threads_lock);
  thread->previous = NULL;
  thread->next = gb.threads;
  if (gb.threads) gb.threads->previous = thread;
  gb.threads = thread;
  thread->listed = true;
  gb_arm(thread);
  gb_release(&gb.threads_lock);
}

void gb_list_thread(struct gb_thread *thread) {
  if (!thread->listed && pthread_setspecific(gb.thread_key, thread) == 0) join_list(thread);
}

bool gb_map_workspace(struct gb_thread *thread) {
  if (thread->workspace) return true;
  void *memory = gb_map(sizeof *thread->workspace, -1);
  if (memory == MAP_FAILED) return false;
  thread->workspace = memory;
  return true;
}

/* A signal's frame takes kilobytes, which a small or switched stack may lack. */
static void lend_signal_stack(struct gb_thread *thread) {
  stack_t current;
  if (!gb_map_workspace(thread) || sigaltstack(NULL, &current) != 0 || !(current.ss_flags & SS_DISABLE)) return;
  sigaltstack(&(stack_t){.ss_sp = thread->workspace->signal_stack, .ss_size = sizeof thread->workspace->signal_stack}, NULL);
}

static void unmap_workspace(struct gb_thread *thread) {
  stack_t current;
  if (!thread->workspace || sigaltstack(NULL, &current) != 0) return;
  if (current.ss_sp == thread->workspace->signal_stack && sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) != 0) return;
  gb_unmap(&thread->workspace->arena);
  gb_unmap(&thread->workspace->mirror);
  gb_unmap(&thread->workspace->python);
  munmap(thread->workspace, sizeof *thread->workspace);
  thread->workspace = NULL;
}

/* A spawned worker sets its own rank, perhaps long after it was first sampled. */
static void publish_rank(void) {
  gb_read_rank();
  memcpy(gb.shared->status.rank, gb.rank, sizeof gb.rank);
}

static int visit_language_runtime(struct dl_phdr_info *object, size_t size, void *languages) {
  (void)size;
  static const struct {
    enum gb_language language;
    const char *symbol;
  } landmarks[] = {{GB_LANGUAGE_GO, GB_GO_LANDMARK}, {GB_LANGUAGE_JAVA, "JNI_CreateJavaVM"}, {GB_LANGUAGE_NODE, "napi_create_function"},
                   {GB_LANGUAGE_JULIA, "jl_eval_string"}};
  for (size_t i = 0; i < sizeof landmarks / sizeof *landmarks; i++)
    if (gb_object_symbol(object, landmarks[i].symbol, NULL)) *(uint32_t *)languages |= landmarks[i].language;
  return 0;
}

/* Runs at a thread's first CUDA call. */
bool gb_prepare_thread(struct gb_thread *thread) {
  if (!gb_link_to_collector()) return false;
  gb_list_thread(thread);
  if (!thread->slot_refused && !gb_map_workspace(thread)) {
    thread->slot_refused = true;
    gb_add(&gb.shared->status.lost_threads, 1);
  }
  if (!gb_open_ring(thread)) return false;
  lend_signal_stack(thread);
  gb_find_python();
  gb_store(&thread->slot->uses_cuda, 1);

  if (!gb.uses_cuda) {
    publish_rank();
    gb_each_object(visit_language_runtime, &gb.shared->status.languages);
  }
  gb.uses_cuda = true;
  gb_store(&gb.shared->status.uses_cuda, 1);
  gb_start_sampling();
  return thread->ready = true;
}

void gb_thread_exits(void *argument) {
  struct gb_thread *thread = argument;
  /* Go last, since other destructors may still call CUDA. */
  if (++thread->exit_rounds < PTHREAD_DESTRUCTOR_ITERATIONS && pthread_setspecific(gb.thread_key, thread) == 0) return;
  gb_notice_fork();
  /* It may have been cancelled in a wait, whose frames are gone now. */
  if (thread->entry.frame) gb_end_escaped_call(thread, 0);
  gb_set_level(thread, GB_IN_DRIVER);
  gb_capture_ends(GB_PER_THREAD_STREAM);
  if (thread->listed) {
    gb_acquire(&gb.threads_lock);
    gb_disarm(thread);
    *(thread->previous ? &thread->previous->next : &gb.threads) = thread->next;
    if (thread->next) thread->next->previous = thread->previous;
    gb_release(&gb.threads_lock);
  }
  if (thread->slot) gb_store(&thread->slot->state, GB_SLOT_EXITED);
  unmap_workspace(thread);
}

void gb_threads_after_fork(void) {
  struct gb_thread *thread = &gb_self;
  int level = thread->level;
  gb_set_level(thread, GB_IN_DRIVER);
  unmap_workspace(thread);
  *thread = (struct gb_thread){.level = GB_IN_DRIVER, .stack_low = thread->stack_low, .stack_high = thread->stack_high};
  gb.threads = NULL;
  gb_release(&gb.threads_lock);
  if (gb.active) gb_list_thread(thread);
  gb_set_level(thread, level);
}

/* A new thread calls neither free nor pthread_getattr_np, since its first use of the
 * heap gives it an arena of 64 MB. Only a burst of more than these falls back on the heap. */
static struct thread_start {
  void *(*function)(void *);
  void *argument;
  size_t stack_size;
  bool of_driver, is_allocated;
  int is_taken;
} starts[1024];

static struct thread_start *take_start(void) {
  for (struct thread_start *start = starts; start < starts + sizeof starts / sizeof *starts; start++)
    if (!gb_load(&start->is_taken) && gb_swap_if(&start->is_taken, 0, 1)) return start;
  struct thread_start *start = malloc(sizeof *start);
  if (start) start->is_allocated = true;
  return start;
}

static void release_start(struct thread_start *start) {
  if (start->is_allocated) free(start);
  else gb_store(&start->is_taken, 0);
}

static size_t stack_size_of(const pthread_attr_t *attributes) {
  size_t size = 0;
  pthread_attr_t defaults;
  pthread_attr_init(&defaults);
  pthread_attr_getstacksize(attributes ? attributes : &defaults, &size);
  pthread_attr_destroy(&defaults);
  return size;
}

static __attribute__((noinline)) void adopt_thread(bool of_driver, size_t stack_size) {
  GB_KEEP_ERRNO;
  struct gb_thread *thread = &gb_self;
  gb_set_level(thread, GB_IN_DRIVER);
  if (of_driver) {
    /* It stays at that level, and so is left alone. */
    thread->tid = syscall(SYS_gettid);
    pthread_setspecific(gb.thread_key, thread);
    return;
  }
  /* glibc keeps a thread's descriptor at the top of its stack. */
  thread->stack_high = pthread_self();
  thread->stack_low = thread->stack_high - stack_size;
  gb_list_thread(thread);
  if (thread->armed) lend_signal_stack(thread);
  gb_set_level(thread, GB_IN_PROGRAM);
}

static void *run_thread(void *argument) {
  struct thread_start *start = argument;
  void *(*function)(void *) = start->function;
  argument = start->argument;
  adopt_thread(start->of_driver, start->stack_size);
  release_start(start);
  return function(argument);
}

GB_EXPORT int pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*function)(void *), void *argument) {
  gb_configure();
  gb_notice_fork();
  struct thread_start *start = gb.active ? take_start() : NULL;
  if (!start) return GB_NEXT(pthread_create)(id, attributes, function, argument);
  start->function = function;
  start->argument = argument;
  start->stack_size = stack_size_of(attributes);
  start->of_driver = !gb_is_in_program(&gb_self, __builtin_frame_address(0));
  int error = GB_NEXT(pthread_create)(id, attributes, run_thread, start);
  if (error) release_start(start);
  return error;
}
