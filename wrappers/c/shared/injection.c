/* Hands NVTX the wrappers of its functions, in a library that has typed ones. */
#include "library.h"

#if !GB_FORWARDS_LIBRARIES
GB_EXPORT int InitializeInjectionNvtx2(const void *(*get_export_table)(uint32_t)) {
  enum { CALLBACKS_TABLE = 1 };
  gb_configure();
  const struct {
    size_t size;
    int (*get_table)(int module, void ****table, unsigned *size);
  } *callbacks = get_export_table(CALLBACKS_TABLE);
  if (!gb.active || !callbacks) return 0;
  for (unsigned function = GB_LIBRARY_END; function < GB_FUNCTION_END; function++) {
    void ***table;
    unsigned size, module = gb_functions[function].cupti_id >> 8, id = gb_functions[function].cupti_id & 0xff;
    if (callbacks->get_table(module, &table, &size) && id < size && table[id]) *table[id] = gb_functions[function].trampoline;
  }
  return 1;
}
#endif
