/* The settings of a trace, and the changes that they make to the driver that the program sees. */
#include "trace.h"

#include <dlfcn.h>
#include <stdlib.h>

struct gb_tracer gb_tracer;

int gb_absent(void) { return GB_ERROR_NOT_FOUND; }

static int visit_chosen(struct dl_phdr_info *object, size_t size, void *chosen) {
  (void)size;
  if (strcmp(object->dlpi_name, gb_tracer.driver) != 0) return 0;
  *(struct dl_phdr_info *)chosen = *object;
  return 1;
}

/* The program may load another driver too, which must not fill the gaps. */
static void find_chosen_driver(void) {
  gb_each_object(visit_chosen, &gb_tracer.chosen);
  for (unsigned function = 1; gb_tracer.chosen.dlpi_name && function < GB_DRIVER_END; function++)
    if (!gb_object_symbol(&gb_tracer.chosen, gb_functions[function].name, NULL)) gb_store(&gb.targets[GB_BY_SYMBOL][function], (void *)gb_absent);
}

static const char *setting(const char *name) { return getenv(name) ? getenv(name) : ""; }

/* Threads that come here at once write the same values. */
__attribute__((constructor)) static void read_settings(void) {
  if (gb_load(&gb_tracer.configured)) return;
  GB_KEEP_ERRNO;
  gb_configure();
  if (gb.active) {
    gb_tracer.dumps_modules = setting("GPUBLAME_DUMP_MODULES")[0];
    gb_tracer.takes_digests = setting("GPUBLAME_DIGESTS")[0];
    gb_tracer.capability[0] = atoi(setting("GPUBLAME_MAJOR"));
    gb_tracer.capability[1] = atoi(setting("GPUBLAME_MINOR"));
    strncpy(gb_tracer.driver, setting("GPUBLAME_DRIVER"), sizeof gb_tracer.driver - 1);
    if (gb_tracer.driver[0]) find_chosen_driver();
  }
  gb_store(&gb_tracer.configured, true);
}

const struct gb_tracer *gb_settings(void) {
  read_settings();
  return &gb_tracer;
}

void gb_trace_capability(void *major, void *minor) {
  const int *capability = gb_settings()->capability;
  if (capability[0] && major) memcpy(major, &capability[0], sizeof(int));
  if (capability[0] && minor) memcpy(minor, &capability[1], sizeof(int));
}

static bool is_a_driver(const char *path) {
  const char *slash = strrchr(path, '/');
  return strncmp(slash ? slash + 1 : path, "libcuda.so", 10) == 0 || strcmp(path, gb_tracer.driver) == 0;
}

/* Corrects what dlsym found. A program that opens a driver by its path gets the chosen
 * one's function, and one that calls whatever it gets has an error rather than a crash. */
void *gb_chosen_function(void *handle, unsigned function, void *address) {
  bool is_global = handle == RTLD_DEFAULT;
  const struct dl_phdr_info *chosen = &gb_settings()->chosen;
  if (!chosen->dlpi_name || (is_global ? address != NULL : !is_a_driver(((struct link_map *)handle)->l_name))) return address;
  address = gb_object_symbol(chosen, gb_functions[function].name, NULL);
  /* Runtimes try these in turn. */
  if (!address && (function == GB_F_cuGetProcAddress || function == GB_F_cuGetProcAddress_v2)) return NULL;
  dlerror();
  return address ? address : (void *)gb_absent;
}
