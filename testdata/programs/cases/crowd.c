/* A program with ever new stacks, or ever new kernels: crowd stacks|kernels COUNT [loop].
 * Each of the COUNT launches and syncs once. After them comes one that takes long, or a loop. */
#include <sim_program.h>
#include <string.h>
#include <unistd.h>

static CUfunction tiny;

SITE void step(CUfunction kernel) {
  LAUNCH(kernel, 1, 32, NULL, 0.001);
  CHECK(cuCtxSynchronize());
}

/* The bits of path choose the frames. */
SITE int right(unsigned path, int depth);
#define BRANCH(name) \
  SITE int name(unsigned path, int depth) { return (depth ? (path & 1 ? right : left)(path >> 1, depth - 1) : (step(tiny), 0)) ^ depth; }
BRANCH(left)
BRANCH(right)

SITE void late_and_long(void) {
  LAUNCH(find_kernel(load_module(SIM_PTX_HEADER SIM_PTX_KERNEL("late_kernel")), "late_kernel"), 1, 32, NULL, 200);
  CHECK(cuCtxSynchronize());
}

SITE void late_loop(void) {
  for (int i = 0; i < 2000; i++) {
    step(tiny);
    if (i < 3) usleep(100000); /* for the collector to learn the stack */
  }
}

int main(int argc, char **argv) {
  CHECK(argc < 3);
  use_device(0);
  tiny = find_kernel(load_module(SIM_PTX_HEADER SIM_PTX_KERNEL("tiny")), "tiny");
  for (int i = 0, count = atoi(argv[2]); i < count; i++) {
    if (!strcmp(argv[1], "stacks")) {
      left(i, 24);
      continue;
    }
    char name[100], ptx[1000];
    snprintf(name, sizeof name, "triton_poi_fused_add_mul_native_layer_norm_%d", i);
    snprintf(ptx, sizeof ptx, "%s.visible .entry %s%s", SIM_PTX_HEADER, name, strchr(SIM_PTX_KERNEL(""), '('));
    CUmodule module = load_module(ptx);
    step(find_kernel(module, name));
    CHECK(cuModuleUnload(module));
  }
  if (argc > 3) late_loop();
  else late_and_long();
}
