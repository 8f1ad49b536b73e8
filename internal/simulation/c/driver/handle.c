/* Handles. The one freed last is the next to be given out, so programs see reuse at once. */
#include "driver.h"

struct handle {
  enum handle_kind kind;
  void *object; /* once freed, the next spare handle */
};

void *handle_new(enum handle_kind kind, void *object) {
  struct handle *handle = driver.spare_handles[kind];
  if (!handle) return NEW(struct handle, kind, object);
  driver.spare_handles[kind] = handle->object;
  *handle = (struct handle){kind, object};
  return handle;
}

void *handle_object(const void *address, enum handle_kind kind) {
  const struct handle *handle = address;
  return handle && handle->kind == kind ? handle->object : NULL;
}

void handle_free(void *address) {
  struct handle *handle = address, **spare = &driver.spare_handles[handle->kind];
  *handle = (struct handle){FREED, *spare};
  *spare = handle;
}
