/* Four ranks whose collectives wait for each other on the simulation: job LATE_MS POLL_MS.
 * Rank 2 sleeps that long in each step, or with LATE_MS "leave" exits in one, and the others are killed 2 s later.
 * With POLL_MS the ranks poll in place of a sync. Rank 0 prints how long the steps took. */
#include <sim_program.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RANKS = 4, STEPS = 15 };

SITE void read_batch(int ms) {
  if (usleep(ms * 1000)) exit(1);
}

SITE void poll_work(int ms) {
  while (cuStreamQuery(NULL)) usleep(ms * 1000);
}

int main(int argc, char **argv) {
  int rank = 0;
  while (rank < RANKS && fork()) rank++;
  if (rank == RANKS) {
    while (wait(NULL) > 0) {}
    return 0;
  }
  setenv("RANK", (char[]){'0' + rank, 0}, 1);
  setenv("WORLD_SIZE", (char[]){'0' + RANKS, 0}, 1);
  use_device(rank);
  CUmodule module = load_module(SIM_PTX_HEADER SIM_PTX_KERNEL("layer") SIM_PTX_KERNEL("ncclDevKernel_AllReduce"));
  CUfunction layer = find_kernel(module, "layer"), reduce = find_kernel(module, "ncclDevKernel_AllReduce");
  LAUNCH(reduce, 1, 32, NULL, 1);
  CHECK(cuCtxSynchronize());
  double start = now_ms();
  for (int step = 0; step < STEPS; step++) {
    if (step == STEPS / 2 && argc > 1 && !strcmp(argv[1], "leave")) {
      if (rank == 2) return 0;
      alarm(2);
    }
    if (rank == 2 && argc > 1) read_batch(atoi(argv[1]));
    LAUNCH(layer, 1, 32, NULL, 10);
    LAUNCH(reduce, 1, 32, NULL, 2);
    if (argc > 2) poll_work(atoi(argv[2]));
    else CHECK(cuCtxSynchronize());
  }
  if (rank == 0) printf("%.1f\n", now_ms() - start);
}
