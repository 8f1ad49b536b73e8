/* A CUPTI that, like 13.2.23 when the driver will not serve it, tries again from inside each try. */
#include <dlfcn.h>
#include <stdlib.h>

static int attach(void) {
  void *driver = getenv("IN_LOADER") ? dlopen("libcuda.so.1", RTLD_NOW) : NULL;
  if (driver) dlclose(driver);
  int (*volatile again)(void) = attach;
  volatile int error = again();
  return error;
}

#define FUNCTION(name) \
  int name(void) { return attach(); }
FUNCTION(cuptiGetVersion)
FUNCTION(cuptiActivityRegisterTimestampCallback)
FUNCTION(cuptiSetThreadIdType)
FUNCTION(cuptiActivityRegisterCallbacks)
FUNCTION(cuptiActivityEnable)
FUNCTION(cuptiActivityDisable)
FUNCTION(cuptiActivityFlushAll)
FUNCTION(cuptiActivityGetNextRecord)
FUNCTION(cuptiActivityGetNumDroppedRecords)
