/* Programs that come to a bad end. */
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
