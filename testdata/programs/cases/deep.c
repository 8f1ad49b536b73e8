/* A library for deep.py: launches from native stacks that differ only far from
 * their innermost frame, and times the launches alone. */
#include "cases.h"

enum { STRAIGHT_FRAMES = 44 };
static double launch_ms;

SITE void descend(int depth) {
  if (depth > 1) {
    descend(depth - 1);
  } else {
    double before = now_ms(), start = now_ms();
    LAUNCH(gpu.light, 1, 32, NULL, 0);
    launch_ms += now_ms() - start - (start - before);
  }
  __asm__ volatile("" ::: "memory");
}

SITE void right(unsigned path);
#define TURN(name)                             \
  SITE void name(unsigned path) {              \
    if (path == 1) descend(STRAIGHT_FRAMES);   \
    else (path & 1 ? right : left)(path >> 1); \
    __asm__ volatile("" ::: "memory");         \
  }
TURN(left)
TURN(right)

CASE(prepare) { start_gpu(); }

void start(void) { prepare(NULL); }

void launch(unsigned path) { left(1024 | path); }

void print_time(void) {
  printf("calls=%.3f\n", launch_ms);
  fflush(stdout);
  launch_ms = 0;
}
