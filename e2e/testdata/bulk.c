/* bulk STEP: launches from every STEP'th copy of bulk_unit.cc, starting with the last. */
#include <sim_program.h>

static CUfunction kernel;

void launch_at(int depth) {
  LAUNCH(kernel, 1, 32, NULL, 0.02);
  if (depth == 0) CHECK(cuCtxSynchronize());
}

int main(int count, char **words) {
  extern int (*const __start_units[])(int), (*const __stop_units[])(int);
  use_device(0);
  kernel = find_kernel(load_module(SIM_PTX_HEADER SIM_PTX_KERNEL("light")), "light");
  for (int i = __stop_units - __start_units - 1; i >= 0 && count > 1; i -= atoi(words[1])) __start_units[i](i);
  printf("ended_ms=%.3f\n", now_ms());
}
