/* Habits that have tripped up other profilers. What a case prints must be the same
 * with and without gpublame. */
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>

#include "cases.h"

/* Runs the rest of the arguments; with "all", from a state that is as unusual as can be. */
CASE(bequeath) {
  bool all = strcmp(arguments[0], "all") == 0;
  sigset_t blocked;
  if (all) sigfillset(&blocked);
  else sigemptyset(&blocked);
  CHECK(sigprocmask(SIG_SETMASK, &blocked, NULL));
  for (int number = 1; number < NSIG; number++) signal(number, all ? SIG_IGN : SIG_DFL);
  if (all) {
    close(0);
    EXPECT(dup2(1, 300) == 300);
    umask(077);
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){400, 900}) || setrlimit(RLIMIT_STACK, &(struct rlimit){3 << 20, 5 << 20}));
  }
  execv(arguments[1], arguments + 1);
  EXPECT(false);
}

CASE(show_inheritance) {
  sigset_t blocked;
  struct sigaction action;
  struct rlimit limit;
  CHECK(sigprocmask(SIG_BLOCK, NULL, &blocked));
  for (int number = 1; number < NSIG; number++) {
    if (sigaction(number, NULL, &action) != 0) continue;
    if (number == SIGTERM) printf("SIGTERM");
    else printf("%d", number);
    printf(" is %signored and %sblocked\n", action.sa_handler == SIG_IGN ? "" : "not ", sigismember(&blocked, number) ? "" : "not ");
  }
  for (int resource = 0; getrlimit(resource, &limit) == 0; resource++) printf("limit %d: %lu %lu\n", resource, limit.rlim_cur, limit.rlim_max);
  for (int fd = 0; fd < 400; fd++)
    if (fcntl(fd, F_GETFD) >= 0) printf("descriptor %d: %x\n", fd, fcntl(fd, F_GETFL));
  printf("umask %o\n", umask(0));
}

/* arguments[0] is a library that finds another beside itself. */
CASE(origin) {
  start_gpu();
  RUN(light, 1);
  bool (*load_neighbour)(void) = dlsym(dlopen(arguments[0], RTLD_NOW), "load_neighbour");
  EXPECT(!dlopen("neighbour.so", RTLD_NOW) && load_neighbour());
  RUN(light, 1);
}

/* So all that the library tries fails. */
CASE(no_descriptors) {
  CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}));
  errno = EXDEV;
  int result = cuInit(0);
  printf("result %d, errno %d, dlerror %d\n", result, errno, dlerror() != NULL);
}

CASE(never_initialises) {
  int count = 0;
  for (int i = 0; i < 3; i++) {
    EXPECT(cuDeviceGetCount(&count) == CUDA_ERROR_NOT_INITIALIZED && cuCtxSynchronize() == CUDA_ERROR_NOT_INITIALIZED);
    EXPECT(cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL) == CUDA_ERROR_NOT_INITIALIZED);
  }
  EXPECT(!dlopen("libcupti.so.13", RTLD_NOW | RTLD_NOLOAD));
  pid_t child = fork();
  start_gpu();
  RUN(light, 1);
  if (child) await_child(child);
}

CASE(large_fork) {
  enum { SIZE = 512 << 20 };
  start_gpu();
  RUN(light, 1);
  /* Its page tables take longer to copy than a tick. The one written page makes them worth copying. */
  char *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  EXPECT(memory != MAP_FAILED);
  madvise(memory, SIZE, MADV_NOHUGEPAGE);
  for (size_t at = 0; at < SIZE; at += 4096) memory[0] += ((volatile char *)memory)[at];
  for (int i = 0; i < 10; i++) {
    pid_t child = fork();
    if (!child) _exit(0);
    await_child(child);
  }
  RUN(light, 1);
}

static volatile sig_atomic_t ticks[NSIG], strangers;

static void on_tick(int number, siginfo_t *info, void *context) {
  (void)context;
  ticks[number]++;
  strangers += number == SIGRTMIN ? info->si_value.sival_int != 7 : info->si_code == SI_TIMER;
}

SITE void compute_until_all_ticked(void) {
  while (ticks[SIGPROF] < 10 || ticks[SIGVTALRM] < 10 || ticks[SIGALRM] < 10 || ticks[SIGRTMIN] < 10) COMPUTE(1);
}

CASE(own_timers) {
  static char stack[64 << 10];
  CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL));
  for (int number = 1; number < NSIG; number++)
    if (number == SIGPROF || number == SIGVTALRM || number == SIGALRM || number == SIGRTMIN)
      CHECK(sigaction(number, &(struct sigaction){.sa_sigaction = on_tick, .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK}, NULL));
  for (int which = ITIMER_REAL; which <= ITIMER_PROF; which++) CHECK(setitimer(which, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL));
  int timer;
  CHECK(syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &(struct sigevent){.sigev_signo = SIGRTMIN, .sigev_value.sival_int = 7}, &timer));
  CHECK(syscall(SYS_timer_settime, timer, 0, &(struct itimerspec){{0, 10000000}, {0, 10000000}}, NULL));
  start_gpu();
  RUN(light, 1);
  compute_until_all_ticked();
  RUN(light, 1);
  stack_t current;
  EXPECT(strangers == 0 && sigaltstack(NULL, &current) == 0 && current.ss_sp == stack);
  for (int which = ITIMER_REAL; which <= ITIMER_PROF; which++) CHECK(setitimer(which, &(struct itimerval){{0, 0}, {0, 0}}, NULL));
}

static void *leave_by_unwinding(void *unused) { pthread_exit(unused); }

SITE void *use_libc(void *library) {
  for (double end = cpu_ms() + 120; cpu_ms() < end;) {
    void *blocks[64], *handle = dlopen(library, RTLD_NOW);
    for (int i = 0; i < 64; i++) blocks[i] = malloc(2000 + 100 * i);
    for (int i = 0; i < 64; i++) free(blocks[i]);
    EXPECT(handle && backtrace(blocks, 64) > 1 && dlclose(handle) == 0);
    CHECK(pthread_join(start_thread(leave_by_unwinding, NULL), NULL));
  }
  return NULL;
}

/* Most of its time goes to the loader, malloc and C++'s unwinder, with their locks held. */
CASE(inside_libc) {
  start_gpu();
  RUN(light, 1);
  pthread_t other = start_thread(use_libc, arguments[0]);
  use_libc(arguments[0]);
  CHECK(pthread_join(other, NULL));
  RUN(light, 1);
}

SITE void compute_in_coroutine(void) { COMPUTE(60); }

/* A signal's frame would not fit on this stack, which lies between two holes. */
CASE(tiny_coroutine) {
  start_gpu();
  RUN(light, 1);
  COMPUTE(1);
  char *pages = mmap(NULL, 3 * 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(mprotect(pages + 4096, 4096, PROT_READ | PROT_WRITE));
  ucontext_t here, there;
  getcontext(&there);
  there.uc_stack = (stack_t){.ss_sp = pages + 4096, .ss_size = 1024};
  there.uc_link = &here;
  makecontext(&there, compute_in_coroutine, 0);
  swapcontext(&here, &there);
  RUN(light, 1);
}

/* With the sampling signal blocked behind the library's back, so that one is pending. */
CASE(exec_without_library) {
  start_gpu();
  RUN(light, 1);
  RUN(light, 1);
  sleep_ms(250);
  CHECK(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &(uint64_t){1 << (SIGURG - 1)}, NULL, 8));
  for (double end = cpu_ms() + 20; cpu_ms() < end;) {}
  char *environment[] = {NULL};
  execle("/bin/sh", "sh", "-c", "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done; echo survived", NULL, environment);
  EXPECT(false);
}

static void ignore(int number) { (void)number; }

static void *compute_briefly(void *unused) {
  COMPUTE(20);
  return unused;
}

/* No fork handler runs for these children. */
CASE(raw_fork) {
  start_gpu();
  RUN(light, 1);
  for (int deed = 0; deed < 5; deed++) {
    pid_t child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child) {
      await_child(child);
      continue;
    }
    if (deed == 0) signal(SIGURG, ignore);
    if (deed == 1) CHECK(dlclose(dlopen(arguments[0], RTLD_NOW)));
    if (deed == 2) CHECK(pthread_join(start_thread(compute_briefly, NULL), NULL));
    if (deed == 3) cuDeviceGetUuid_v2(&(CUuuid){{0}}, 0);
    if (deed == 4) exit(0);
    _exit(0);
  }
  RUN(light, 1);
}

static void fork_in_handler(int number) {
  (void)number;
  pid_t child = fork();
  if (!child) _exit(0);
  await_child(child);
}

static void fork_in_callback(void *unused) { (void)unused, fork_in_handler(0); }

static int fork_in_loader(struct dl_phdr_info *object, size_t size, void *unused) {
  (void)object, (void)size, fork_in_callback(unused);
  return 1;
}

CASE(fork_in_odd_places) {
  start_gpu();
  RUN(light, 1);
  signal(SIGUSR1, fork_in_handler);
  raise(SIGUSR1);
  dl_iterate_phdr(fork_in_loader, NULL);
  CHECK(cuLaunchHostFunc(NULL, fork_in_callback, NULL));
  pid_t child = vfork();
  if (!child) _exit(0);
  await_child(child);
  CHECK(system("true"));
  RUN(light, 1);
}

static pthread_mutex_t interpreter = PTHREAD_MUTEX_INITIALIZER;
static volatile bool in_callback;

static int want_interpreter(struct dl_phdr_info *object, size_t size, void *unused) {
  (void)object, (void)size, (void)unused;
  in_callback = true;
  pthread_mutex_lock(&interpreter);
  pthread_mutex_unlock(&interpreter);
  return 7;
}

static void *list_libraries(void *function) {
  EXPECT(((__typeof__(&dl_iterate_phdr))function)(want_interpreter, NULL) == 7);
  return NULL;
}

static void run_beside_callback(void *function) {
  start_gpu();
  pthread_mutex_lock(&interpreter);
  pthread_t lister = start_thread(list_libraries, function);
  while (!in_callback) sleep_ms(1);
  RUN(light, 1);
  RUN(light, 1);
  pthread_mutex_unlock(&interpreter);
  CHECK(pthread_join(lister, NULL));
}

/* As threadpoolctl does, whose callback needs the GIL. It gets the function through ctypes. */
CASE(loader_callback) { run_beside_callback(dl_iterate_phdr); }
CASE(looked_up_loader_callback) { run_beside_callback(dlsym(dlopen("libc.so.6", RTLD_NOW), "dl_iterate_phdr")); }

static int add_up(struct dl_phdr_info *object, size_t size, void *sum) {
  *(size_t *)sum += size + object->dlpi_phnum;
  return 0;
}

static void list_in_handler(int number) { (void)number, dl_iterate_phdr(add_up, &(size_t){0}); }

static void *list_constantly(void *done) {
  while (!*(volatile bool *)done) dl_iterate_phdr(add_up, &(size_t){0});
  return NULL;
}

/* As one does that throws all the time, and has a profiler that unwinds in a handler. */
CASE(busy_loader) {
  bool done = false;
  pthread_t lister = start_thread(list_constantly, &done);
  start_gpu();
  signal(SIGUSR1, list_in_handler);
  RUN(light, 1);
  for (int i = 0; i < 30; i++) {
    CHECK(dlclose(dlopen(arguments[0], RTLD_NOW)));
    raise(SIGUSR1);
  }
  RUN(light, 1);
  *(volatile bool *)&done = true;
  CHECK(pthread_join(lister, NULL));
}

static void *capture_and_leave(void *unused) {
  CHECK(cuCtxSetCurrent(gpu.context) || cuStreamBeginCapture_v2(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_GLOBAL));
  return unused;
}

/* Has gpublame open its window once a capture has met the fate in arguments[0]. */
CASE(capture_before_window) {
  start_gpu();
  CUstream captured = new_stream(CU_STREAM_NON_BLOCKING), other = new_stream(CU_STREAM_NON_BLOCKING);
  const char *fate = arguments[0];
  if (strcmp(fate, "thread_ends") == 0) CHECK(pthread_join(start_thread(capture_and_leave, NULL), NULL));
  else CHECK(cuStreamBeginCapture_v2(captured, CU_STREAM_CAPTURE_MODE_GLOBAL));
  if (strcmp(fate, "broken") == 0) EXPECT(cuStreamSynchronize(captured) != CUDA_SUCCESS);
  if (strcmp(fate, "destroyed") == 0) CHECK(cuStreamDestroy_v2(captured));
  kill(getppid(), SIGUSR2);
  sleep_ms(400);
  if (strcmp(fate, "ends_later") == 0) {
    LAUNCH(gpu.heavy, 1, 32, captured, 1);
    finish_capture(captured);
  }
  CHECK(cuStreamSynchronize(other));
  LAUNCH(gpu.light, 1, 32, other, 2);
  CHECK(cuStreamSynchronize(other));
}

/* Goes on until its input ends, then makes arguments[0] more syncs, and says what they cost. */
CASE(outlast) {
  start_gpu();
  for (int i = 0; i < 10; i++) RUN(heavy, 1);
  printf("running pid=%d\n", getpid());
  CHECK(fcntl(0, F_SETFL, O_NONBLOCK));
  while (read(0, &(char){0}, 1) != 0) RUN(light, 2);
  for (long i = atol(arguments[0]); i > 0; i--) CHECK(cuCtxSynchronize());
  FILE *status = fopen("/proc/self/status", "r");
  long shared_kb = 0;
  for (char line[256]; fgets(line, sizeof line, status);) sscanf(line, "RssShmem: %ld", &shared_kb);
  printf("shared_mb=%ld\n", shared_kb >> 10);
}

/* It loads what NVTX would. */
CASE(linger) {
  const char *tool = getenv("NVTX_INJECTION64_PATH");
  EXPECT(!tool || dlopen(tool, RTLD_LAZY));
  start_gpu();
  RUN(light, 500);
}

/* arguments[0] is where the program keeps its CUPTI, which it loads before or after it starts CUDA. */
CASE(own_cupti) {
  bool early = strcmp(arguments[1], "before") == 0;
  if (early) EXPECT(dlopen(arguments[0], RTLD_NOW));
  start_gpu();
  RUN(light, 2);
  Dl_info found;
  EXPECT(dladdr(dlsym(dlopen("libcupti.so.13", RTLD_NOW), "cuptiGetVersion"), &found));
  puts(found.dli_fname);
}
