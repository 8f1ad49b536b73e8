/* A program that uses CUDA, fed by a worker process that does not.
 * family before|after|spawn says when and how the worker starts.
 * family rank starts one that is sampled, and only then takes a rank and uses CUDA. */
#include <sim_program.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BATCHES = 8 };

static const char ptx[] = SIM_PTX_HEADER SIM_PTX_KERNEL("work");

SITE void decode_batch(void) { COMPUTE(80); }

SITE void serve(int out) {
  for (int i = 0; i < BATCHES; i++) {
    decode_batch();
    CHECK(write(out, "", 1) != 1);
  }
  _exit(0);
}

SITE void await_batch(int in) { CHECK(read(in, &(char){0}, 1) != 1); }

int main(int argc, char **argv) {
  const char *mode = argv[argc - 1];
  int ends[2];
  if (!strcmp(mode, "serve")) serve(9);
  if (!strcmp(mode, "ranked")) {
    decode_batch();
    setenv("RANK", "3", 1);
    mode = "after";
  }
  CHECK(pipe(ends));
  if (!strcmp(mode, "before") && !fork()) serve(ends[1]);
  use_device(0);
  CUfunction work = find_kernel(load_module(ptx), "work");
  if (!strcmp(mode, "after") && !fork()) serve(ends[1]);
  if (!strcmp(mode, "spawn")) {
    dup2(ends[1], 9);
    CHECK(posix_spawn(&(pid_t){0}, argv[0], NULL, NULL, (char *[]){argv[0], "serve", NULL}, environ));
  }
  if (!strcmp(mode, "rank")) {
    CHECK(usleep(50000) || posix_spawn(&(pid_t){0}, argv[0], NULL, NULL, (char *[]){argv[0], "ranked", NULL}, environ));
    return wait(NULL) < 0;
  }
  for (int i = 0; i <= BATCHES; i++) {
    LAUNCH(work, 1, 32, NULL, 1);
    CHECK(cuCtxSynchronize());
    if (i < BATCHES) await_batch(ends[0]);
  }
  wait(NULL);
  /* As Python's forked children end. */
  _exit(0);
}
