/* A run whose profile is known: two kernels that are waited for together, and two gaps
 * with different causes. It prints its own measurements, as NAME=VALUE lines. */
#include <link.h>
#include <sim_program.h>
#include <string.h>

/* scene.go has the same figures. */
enum { HEAVY_MS = 90, LIGHT_MS = 30, GAP_MS = 120 };

static CUfunction heavy, light;

#define PRINT_MS(function)                             \
  do {                                                 \
    double began = now_ms();                           \
    function();                                        \
    printf("%s=%.3f\n", #function, now_ms() - began);  \
  } while (0)

SITE void mark_gap(void) {
  LAUNCH(light, 1, 32, NULL, 0.01);
  CHECK(cuCtxSynchronize());
}

SITE void launch_pair(void) {
  LAUNCH(heavy, 1, 32, NULL, HEAVY_MS);
  LAUNCH(light, 1, 32, NULL, LIGHT_MS);
}

SITE void await_pair(void) { CHECK(cuCtxSynchronize()); }

SITE void compute(void) { COMPUTE(GAP_MS); }

SITE void nap(void) { CHECK(nanosleep(&(struct timespec){0, GAP_MS * 1000000L}, NULL)); }

static int print_cupti(struct dl_phdr_info *object, size_t size, void *unused) {
  (void)size, (void)unused;
  if (strstr(object->dlpi_name, "/libcupti")) printf("cupti=%s\n", object->dlpi_name);
  return 0;
}

/* scene.py loads this file as a library, and calls this function. */
void start(void) {
  use_device(0);
  CUmodule module = load_module(SIM_PTX_HEADER SIM_PTX_KERNEL("heavy") SIM_PTX_KERNEL("light"));
  heavy = find_kernel(module, "heavy");
  light = find_kernel(module, "light");
  mark_gap();
  dl_iterate_phdr(print_cupti, NULL);
  fflush(stdout);
}

int main(void) {
  start();
  launch_pair();
  PRINT_MS(await_pair);
  PRINT_MS(compute);
  mark_gap();
  PRINT_MS(nap);
  mark_gap();
  return 0;
}
