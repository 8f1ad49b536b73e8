/* A call that never returns to Python, and goes on after Python has ended. */
#include <sim_program.h>
#include <unistd.h>

void launch_for_ever(CUfunction kernel) {
  for (;;) cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&(uint64_t){10000}}, NULL);
}

__attribute__((destructor)) static void linger(void) { usleep(50000); }
