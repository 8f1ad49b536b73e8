/* Loops whose calls have the same order whether the source has one loop with a branch, or two loops. */
#include "cases.h"

enum { STEPS = 60, EVERY = 10 };

SITE void advance(void) {
  LAUNCH(gpu.heavy, 1, 32, NULL, 0.2);
  LAUNCH(gpu.light, 1, 32, NULL, 0.1);
}

SITE void layers(void) {
  for (int layer = 0; layer < EVERY; layer++)
    advance();
}

CASE(every_nth) {
  start_gpu();
  for (int step = 0; step < STEPS; step++) {
    LAUNCH(gpu.heavy, 1, 32, NULL, 0.2);
    LAUNCH(gpu.light, 1, 32, NULL, 0.1);
    if ((step + 1) % EVERY == 0) {
      CHECK(cuCtxSynchronize());
    }
  }
}

CASE(every_nth_after_a_call) {
  start_gpu();
  for (int step = 1; step <= STEPS; step++) {
    advance();
    if (step % EVERY == 0) CHECK(cuCtxSynchronize());
  }
}

CASE(every_nth_after_one_kernel) {
  start_gpu();
  for (int step = 1; step <= STEPS; step++) {
    LAUNCH(gpu.heavy, 1, 32, NULL, 0.2);
    if (step % EVERY != 0) continue;
    CHECK(cuCtxSynchronize());
  }
}

CASE(nested) {
  start_gpu();
  for (int step = 0; step < STEPS; step++) {
    for (int layer = 0; layer < EVERY; layer++) {
      LAUNCH(gpu.heavy, 1, 32, NULL, 0.2);
      LAUNCH(gpu.light, 1, 32, NULL, 0.1);
    }
    if (!arguments[0]) CHECK(cuCtxSynchronize());
  }
}

CASE(nested_in_a_call) {
  start_gpu();
  for (int step = 0; step < STEPS; step++) {
    layers();
    if (!arguments[0]) CHECK(cuCtxSynchronize());
  }
}

#define THRICE(call) (call, call, call)

CASE(repeated_on_one_line) {
  start_gpu();
  for (int step = 0; step < STEPS; step++) {
    THRICE(advance());
    if (!arguments[0]) CHECK(cuCtxSynchronize());
  }
}

CASE(all_in_one_branch) {
  start_gpu();
  for (int step = 0; step < STEPS; step++) {
    if (!arguments[0]) {
      THRICE(THRICE(advance()));
      CHECK(cuCtxSynchronize());
    }
  }
}
