/* Programs whose habits a profiler must put up with. */
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <sim_cupti.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "cases.h"

/* As a daemon does. The numbers are then reused for a file that must stay empty. */
CASE(close_descriptors) {
  start_gpu();
  RUN(light, 1);
  for (int fd = 3; fd < 1024; fd++) close(fd);
  int file = 0;
  while (file < 32) EXPECT((file = open("empty", O_RDWR | O_CREAT, 0600)) >= 0);
  COMPUTE(120);
  RUN(light, 1);
  struct stat status;
  for (int fd = 3; fd <= file; fd++) EXPECT(fstat(fd, &status) == 0 && status.st_size == 0);
}

static void *on_small_stack(void *unused) {
  CHECK(cuCtxSetCurrent(gpu.context));
  RUN(light, 1);
  COMPUTE(30);
  RUN(light, 1);
  return unused;
}

CASE(small_stack) {
  pthread_attr_t attributes;
  pthread_t thread;
  start_gpu();
  RUN(heavy, 1);
  CHECK(pthread_attr_init(&attributes) || pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN));
  CHECK(pthread_create(&thread, &attributes, on_small_stack, NULL) || pthread_join(thread, NULL));
}

static void in_destructor(void *unused) {
  (void)unused;
  CHECK(cuCtxSetCurrent(gpu.context));
  RUN(light, 1);
}

static void *leave_work_to_destructor(void *key) {
  CHECK(cuCtxSetCurrent(gpu.context));
  RUN(light, 1);
  CHECK(pthread_setspecific(*(pthread_key_t *)key, key));
  return NULL;
}

CASE(thread_destructor) {
  pthread_key_t key;
  start_gpu();
  CHECK(pthread_key_create(&key, in_destructor));
  CHECK(pthread_join(start_thread(leave_work_to_destructor, &key), NULL));
}

static void *fork_for_a_while(void *unused) {
  for (int i = 0; i < 100; i++) {
    pid_t child = fork();
    if (!child) _exit(0);
    await_child(child);
  }
  return unused;
}

static void *do_nothing(void *unused) { return unused; }

CASE(fork_beside_threads) {
  start_gpu();
  pthread_t forker = start_thread(fork_for_a_while, NULL);
  RUN(light, 1);
  while (pthread_tryjoin_np(forker, NULL) == EBUSY) CHECK(pthread_join(start_thread(do_nothing, NULL), NULL));
  RUN(light, 1);
}

static void *run_once(void *unused) {
  CHECK(cuCtxSetCurrent(gpu.context));
  RUN(light, 1);
  return unused;
}

/* As a library does that lets its threads finish before a fork. */
static void await_thread(void) { CHECK(pthread_join(start_thread(run_once, NULL), NULL)); }

static pthread_mutex_t heap = PTHREAD_MUTEX_INITIALIZER;
static volatile bool in_loader, heap_locked;

static void lock_heap(void) {
  pthread_mutex_lock(&heap);
  heap_locked = true;
}
static void unlock_heap(void) { pthread_mutex_unlock(&heap); }

/* Runs before the constructor of any library, gpublame's included. */
static void before_everything(int count, char **words, char **environment) {
  if (count < 2) return;
  environ = environment;
  if (strcmp(words[1], "fork_handler") == 0) CHECK(pthread_atfork(await_thread, NULL, NULL));
  if (strcmp(words[1], "allocator_handler") == 0) CHECK(pthread_atfork(lock_heap, unlock_heap, unlock_heap));
  if (strcmp(words[1], "before_constructors") != 0) return;
  start_gpu();
  RUN(light, 1);
}
__attribute__((used, section(".preinit_array"))) static __typeof__(before_everything) *early = before_everything;

CASE(before_constructors) { RUN(light, 1); }

CASE(fork_handler) {
  alarm(30);
  start_gpu();
  RUN(light, 1);
  pid_t child = fork();
  if (!child) _exit(0);
  await_child(child);
}

/* Stands for a dlclose, which frees memory while it holds the loader's list. */
static int use_heap(struct dl_phdr_info *object, size_t size, void *unused) {
  (void)object, (void)size, (void)unused;
  for (in_loader = true; !heap_locked;) sleep_ms(1);
  lock_heap();
  unlock_heap();
  return 1;
}

static void *hold_loader(void *unused) {
  dl_iterate_phdr(use_heap, NULL);
  return unused;
}

/* As jemalloc's does, a fork handler keeps others from the heap. */
CASE(allocator_handler) {
  alarm(30);
  start_gpu();
  RUN(light, 1);
  pthread_t holder = start_thread(hold_loader, NULL);
  while (!in_loader) sleep_ms(1);
  pid_t child = fork();
  if (!child) _exit(0);
  await_child(child);
  CHECK(pthread_join(holder, NULL));
  RUN(light, 1);
}

/* The worker reaches no cancellation point of its own. */
CASE(pending_cancel) {
  start_gpu();
  RUN(light, 1);
  pid_t child = fork();
  if (!child) {
    pthread_cancel(pthread_self());
    COMPUTE(50);
    _exit(7);
  }
  int status;
  EXPECT(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 7);
  RUN(light, 1);
}

CASE(second_thread) {
  start_gpu();
  RUN(light, 1);
  COMPUTE(20);
  await_thread();
}

/* As setproctitle does. */
CASE(wipe_environment) {
  for (char **setting = environ; *setting; setting++) memset(*setting, 'x', strlen(*setting));
  CHECK(clearenv());
  start_gpu();
  RUN(light, 1);
  RUN(light, 1);
}

static int kernels_seen;

static void lend(uint8_t **buffer, size_t *size, size_t *records) {
  *buffer = malloc(*size = 1 << 16);
  *records = 0;
}

static void count_kernels(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t valid) {
  (void)context, (void)stream, (void)size;
  for (CUpti_Activity *record = NULL; cuptiActivityGetNextRecord(buffer, valid, &record) == 0;) kernels_seen++;
  free(buffer);
}

CASE(own_profiler) {
  start_gpu();
  RUN(heavy, 2);
  CHECK(cuptiActivityRegisterCallbacks(lend, count_kernels));
  CHECK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
  for (int i = 0; i < 3; i++) RUN(light, 2);
  CHECK(cuptiActivityFlushAll(0));
  EXPECT(kernels_seen == 3);
}

/* Makes more records than the rings hold, while gpublame is stopped. */
CASE(stopped_collector) {
  start_gpu();
  RUN(heavy, 0);
  /* The first calls teach the library their stack, so that the rings hold only calls. */
  for (volatile long i = -10, count = atol(arguments[0]); i < count; i++) {
    if (i < 0) sleep_ms(30);
    if (i == 0) kill(getppid(), SIGSTOP);
    cuCtxSynchronize();
  }
  kill(getppid(), SIGCONT);
}

/* As real-time programs do. */
CASE(locked_memory) {
  EXPECT(mlockall(MCL_FUTURE) == 0);
  start_gpu();
  RUN(heavy, 1);
  long pages;
  EXPECT(fscanf(fopen("/proc/self/statm", "r"), "%*d %ld", &pages) == 1);
  printf("resident_mb=%ld\n", pages * getpagesize() >> 20);
}
