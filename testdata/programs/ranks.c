/* A data-parallel loop under MPI: ranks PROBLEM COLLECTIVE [RANK].
 *
 * PROBLEM is none, host (RANK's input takes longer), gpu (its kernel does), turns (each
 * rank in turn tidies up) or abort (RANK fails halfway). COLLECTIVE is kernel or host. */
#include <mpi.h>
#include <sim_program.h>
#include <string.h>

enum { STEPS = 20, STEP_MS = 10, LATE_MS = 30, TRANSFER_MS = 4 };

static CUfunction step, all_reduce;

static void sleep_ms(long ms) { nanosleep(&(struct timespec){.tv_nsec = ms * 1000000}, NULL); }

SITE void decode_large_images(void) { COMPUTE(LATE_MS); }

SITE void tidy_up(void) { sleep_ms(LATE_MS); }

SITE void forward(double ms) {
  LAUNCH(step, 1, 32, NULL, ms);
  CHECK(cuCtxSynchronize());
}

/* A simulated kernel cannot wait for another process, so this one is told when the
 * last rank will join it. The ranks share one clock. */
SITE void reduce_in_kernel(double end) {
  double left = end - now_ms();
  LAUNCH(all_reduce, 1, 32, NULL, left > TRANSFER_MS ? left : TRANSFER_MS);
  CHECK(cuCtxSynchronize());
}

SITE void reduce_on_host(double *value) { MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD); }

int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const char *problem = argv[1];
  int chosen = argc > 3 && atoi(argv[3]) == rank, devices;
  CHECK(cuInit(0));
  CHECK(cuDeviceGetCount(&devices));
  use_device(rank % devices);
  CUmodule module = load_module(SIM_PTX_HEADER SIM_PTX_KERNEL("step") SIM_PTX_KERNEL("ncclDevKernel_AllReduce"));
  step = find_kernel(module, "step");
  all_reduce = find_kernel(module, "ncclDevKernel_AllReduce");

  MPI_Barrier(MPI_COMM_WORLD);
  double end = now_ms();
  reduce_on_host(&end);
  for (int i = 0; i < STEPS; i++) {
    if (chosen && !strcmp(problem, "host")) decode_large_images();
    if (i % size == rank && !strcmp(problem, "turns")) tidy_up();
    if (chosen && i == STEPS / 2 && !strcmp(problem, "abort")) MPI_Abort(MPI_COMM_WORLD, 3);
    forward(STEP_MS + (chosen && !strcmp(problem, "gpu") ? LATE_MS : 0));
    end += STEP_MS + TRANSFER_MS + (strcmp(problem, "none") ? LATE_MS : 0);
    if (!strcmp(argv[2], "kernel")) {
      reduce_in_kernel(end);
    } else {
      reduce_on_host(&end);
    }
  }
  MPI_Finalize();
}
