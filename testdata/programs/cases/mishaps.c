/* Programs that come to a bad end. */
#include <setjmp.h>

#include "cases.h"

SITE void finished_wait(void) { RUN(light, 20); }

static void put_off(int number) { (void)number; }

/* As Python does, it acts on signals only between calls. */
static void get_ready(void) {
  signal(SIGINT, put_off);
  signal(SIGTERM, put_off);
  start_gpu();
  finished_wait();
  /* Long enough for CUPTI's records to be fetched. */
  sleep_ms(700);
  printf("waiting pid=%d\n", getpid());
}

SITE void last_wait(long launches, double ms) {
  while (launches--) LAUNCH(gpu.heavy, 1, 32, NULL, ms);
  CHECK(cuCtxSynchronize());
}

CASE(hang) {
  get_ready();
  last_wait(1, 100000);
}

CASE(hang_in_launch) {
  get_ready();
  last_wait(5000, 100000);
}

/* Its one long wait ends by itself. */
CASE(long_wait) {
  get_ready();
  last_wait(1, 2000);
  finished_wait();
}

CASE(short_wait) {
  get_ready();
  last_wait(1, 20);
}

static void leave(int number) { exit(number); }

/* As many a handler of Ctrl-C does, whatever locks the interrupted call holds. */
CASE(exit_in_handler) {
  start_gpu();
  finished_wait();
  signal(SIGALRM, leave);
  ualarm(5000, 0);
  for (;;) LAUNCH(gpu.light, 1, 32, NULL, 0);
}

static sigjmp_buf timeout;
static void time_out(int number) { siglongjmp(timeout, number); }

SITE void given_up(void) {
  LAUNCH(gpu.heavy, 1, 32, NULL, 600);
  signal(SIGALRM, time_out);
  if (sigsetjmp(timeout, 1)) return;
  ualarm(200000, 0);
  cuCtxSynchronize();
  exit(3);
}

SITE void compute(void) {
  for (double end = cpu_ms() + 100; cpu_ms() < end;) continue;
}

static void *wait_in_thread(void *unused) {
  CHECK(cuCtxSetCurrent(gpu.context));
  finished_wait();
  return unused;
}

/* Puts a time limit on a wait, and goes on with a call, with a thread, or by computing. */
CASE(jump_out) {
  start_gpu();
  given_up();
  if (strcmp(arguments[0], "compute") == 0) compute();
  if (strcmp(arguments[0], "thread") == 0) pthread_join(start_thread(wait_in_thread, NULL), NULL);
  else finished_wait();
}

static void end_thread(int number) { pthread_exit((void *)(long)number); }

SITE void *wait_to_the_end(void *unused) {
  CHECK(cuCtxSetCurrent(gpu.context));
  RUN(heavy, 1500);
  return unused;
}

/* It unwinds the call, as pthread_cancel does. */
CASE(end_in_wait) {
  start_gpu();
  signal(SIGUSR1, end_thread);
  pthread_t thread = start_thread(wait_to_the_end, NULL);
  sleep_ms(400);
  pthread_kill(thread, SIGUSR1);
  pthread_join(thread, NULL);
}

SITE void bind_again(void) {
  for (double end = cpu_ms() + 400; cpu_ms() < end;)
    for (int i = 0; i < 1000; i++) EXPECT(sysconf(_SC_PAGESIZE) > 0);
}

/* Under LD_BIND_NOT, each call of a library's function goes through the loader. */
CASE(lazy_binding) {
  start_gpu();
  finished_wait();
  bind_again();
}

/* stall sync|poll|spin|kernel|host|never: ten steps, and then no end. */
CASE(stall) {
  const char *how = arguments[0];
  start_gpu();
  for (int i = 0; i < 10; i++) finished_wait();
  if (strcmp(how, "host") && strcmp(how, "never")) LAUNCH(gpu.heavy, 1, 32, NULL, 100000);
  printf("waiting pid=%d\n", getpid());
  for (;;) {
    if (strcmp(how, "never") == 0) finished_wait();
    else if (strcmp(how, "sync") == 0) cuCtxSynchronize();
    else if (strcmp(how, "poll") == 0 || strcmp(how, "spin") == 0) cuStreamQuery(NULL);
    if (strcmp(how, "spin")) sleep_ms(1);
  }
}

static void exit_with_error(int number) { _exit(number > 0); }

/* A child that exits with an error when the job is told to end, as those of Python's multiprocessing do. */
CASE(stopped_worker) {
  signal(SIGTERM, SIG_IGN);
  if (fork() == 0) {
    signal(SIGTERM, exit_with_error);
    start_gpu();
    printf("waiting pid=%d\n", getpid());
    fflush(stdout);
    for (;;) finished_wait();
  }
  EXPECT(waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOWAIT) == 0);
  sleep_ms(500);
}

/* worker SEGV|KILL|STATUS: how a child ends, which its parent passes over. */
CASE(worker) {
  if (fork() == 0) {
    start_gpu();
    finished_wait();
    sleep_ms(300);
    if (strcmp(arguments[0], "SEGV") == 0) raise(SIGSEGV);
    if (strcmp(arguments[0], "KILL") == 0) raise(SIGKILL);
    exit(atoi(arguments[0]));
  }
  /* Older kernels forget how a process ended once it has been waited for. */
  EXPECT(waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOWAIT) == 0);
  sleep_ms(500);
}
