/* With DRIVER, a driver that can be unloaded, as the simulation's cannot. Without, a plugin that uses it. */
#include <sim_cuda.h>
#include <unistd.h>

#ifdef DRIVER
void tiny_driver(void) {}
CUresult cuDriverGetVersion(int *version) { return *version = 0; }
CUresult cuCtxSynchronize(void) { return usleep(1000); }
#else
int plugin_synchronize(void) {
  int version;
  return cuDriverGetVersion(&version) + cuCtxSynchronize();
}
#endif
