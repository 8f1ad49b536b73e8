/* Prints what the machine's driver is, or why it does not start, as NAME=VALUE lines. */
#include <dlfcn.h>
#include <stdio.h>

int main(void) {
  void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
  int (*get_version)(int *) = driver ? dlsym(driver, "cuDriverGetVersion") : NULL;
  int (*init)(unsigned) = get_version ? dlsym(driver, "cuInit") : NULL;
  if (!init) return printf("unloaded=%s\n", dlerror()) < 0;

  int version = 0, device = 0;
  char name[256] = "";
  get_version(&version);
  int error = init(0);
  int (*get_device)(int *, int) = dlsym(driver, "cuDeviceGet");
  int (*get_name)(char *, int, int) = dlsym(driver, "cuDeviceGetName");
  if (!error && get_device) error = get_device(&device, 0);
  if (!error && get_name) error = get_name(name, sizeof name, device);
  return printf("version=%d\nerror=%d\ndevice=%s\n", version, error, name) < 0;
}
