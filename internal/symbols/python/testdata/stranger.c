/* Looks like a Python of some VERSION, and must never be called. */
#include <stdlib.h>

const unsigned long Py_Version = VERSION;
long PyCode_Type[64], _PyRuntime[1024];

void *PyGILState_GetThisThreadState(void) { abort(); }
