/* What threads do between launches, and what sampling must not do to them. */
#include <poll.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/epoll.h>

#include "cases.h"

#define STAY __asm__ volatile("" ::: "memory")

SITE void compute(double ms) { COMPUTE(ms); }

CASE(uninterrupted) {
  start_gpu();
  int poller = epoll_create1(0);
  for (int i = 0; i < 300; i++) {
    compute(0.7);
    EXPECT(sleep_ms(0.05) == 0);
    EXPECT(ppoll(NULL, 0, &(struct timespec){0, 50000}, NULL) == 0);
    EXPECT(epoll_wait(poller, &(struct epoll_event){0}, 1, i % 10 == 0) == 0);
  }
}

/* An event loop's way: signals are blocked, except while it waits. */
CASE(signals_blocked_later) {
  start_gpu();
  sigset_t all, none;
  sigfillset(&all);
  sigemptyset(&none);
  CHECK(pthread_sigmask(SIG_BLOCK, &all, NULL));
  compute(30);
  EXPECT(ppoll(NULL, 0, &(struct timespec){0, 1000000}, &none) == 0);
  compute(30);
  EXPECT(sigtimedwait(&all, NULL, &(struct timespec){0}) == -1);
}

SITE void nap(void) { sleep_ms(200); STAY; }
SITE void *hold_up(void *unused) { PRINT_MS("hold_up", compute(200)); return unused; }
SITE void await_helper(void) { CHECK(pthread_join(start_thread(hold_up, NULL), NULL)); }

SITE void await_pipe(void) {
  FILE *child = popen("sleep 0.2", "r");
  EXPECT(child && getc(child) == EOF && pclose(child) == 0);
}

CASE(states) {
  start_gpu();
  RUN(light, 1);
  PRINT_MS("compute", compute(200));
  RUN(light, 1);
  PRINT_MS("nap", nap());
  RUN(light, 1);
  PRINT_MS("await_helper", await_helper());
  RUN(light, 1);
  PRINT_MS("await_pipe", await_pipe());
  RUN(light, 1);
}

/* Irregular, or the three could fall into step with the kernel's tick, and one never be sampled. */
static void *rival(void *done) {
  while (!*(atomic_bool *)done) {
    COMPUTE(random() % 5000 / 1e3);
    sleep_ms(random() % 200 / 1e3);
  }
  return NULL;
}

SITE void compete(void) { compute(600); STAY; }

/* Three threads share one processor. */
CASE(starved) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  CHECK(sched_setaffinity(0, sizeof one, &one));
  start_gpu();
  atomic_bool done = false;
  pthread_t rivals[] = {start_thread(rival, &done), start_thread(rival, &done)};
  RUN(light, 1);
  PRINT_MS("compete", compete());
  RUN(light, 1);
  done = true;
  for (int i = 0; i < 2; i++) CHECK(pthread_join(rivals[i], NULL));
}

SITE void spin_on_query(void) { while (cuStreamQuery(NULL) == CUDA_ERROR_NOT_READY) {} }
SITE void fetch(CUdeviceptr from) { CHECK(cuMemcpyDtoH_v2(&(int){0}, from, sizeof(int))); }

CASE(only_waits) {
  start_gpu();
  CUdeviceptr device = device_memory(sizeof(int));
  LAUNCH(gpu.heavy, 1, 32, NULL, 200);
  spin_on_query();
  LAUNCH(gpu.heavy, 1, 32, NULL, 200);
  fetch(device);
}

static volatile sig_atomic_t urgent_signals;
static void count_signal(int number) { urgent_signals += number == SIGURG; }

/* What signal() means to a program built with -std=c11. */
sighandler_t __sysv_signal(int, sighandler_t);

static void handle_urgent(const char *how) {
  struct sigaction old = {.sa_handler = SIG_ERR};
  if (strcmp(how, "sigaction") == 0) CHECK(sigaction(SIGURG, &(struct sigaction){.sa_handler = count_signal}, &old));
  if (strcmp(how, "signal") == 0) old.sa_handler = signal(SIGURG, count_signal);
  if (strcmp(how, "iso_signal") == 0) old.sa_handler = __sysv_signal(SIGURG, count_signal);
  EXPECT(old.sa_handler == SIG_DFL);
}

/* The arguments say when the handler is installed, and how. */
CASE(own_handler) {
  bool early = strcmp(arguments[0], "before") == 0;
  if (early) handle_urgent(arguments[1]);
  start_gpu();
  compute(20);
  if (!early) handle_urgent(arguments[1]);
  compute(40);
  EXPECT(urgent_signals == 0);
  raise(SIGURG);
  EXPECT(urgent_signals == 1);
  RUN(light, 1);
}

CASE(reset_signals) {
  start_gpu();
  for (int number = 1; number < NSIG; number++) signal(number, SIG_DFL);
  PRINT_MS("compute", compute(200));
}
