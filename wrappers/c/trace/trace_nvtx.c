/* The handles and messages of NVTX, whose functions shared/injection.c hands out. */
#include "trace.h"

#include <stdlib.h>

uint64_t gb_nvtx_new_handle(void) { return gb_add(&gb_tracer.nvtx_handles, 1) + 1; }

/* A registered string's handle is our copy of it, plus 1 if it is wide. */
uint64_t gb_nvtx_register(const void *text, bool wide) {
  GB_KEEP_ERRNO;
  size_t size = gb_text_size(text, wide ? 4 : 1, GB_MAX_TEXT + 4);
  char *copy = calloc(1, size + 4);
  if (copy && size) memcpy(copy, text, size);
  return copy ? (uint64_t)copy + wide : 0;
}

const void *gb_nvtx_message(const void *attributes, bool *wide) {
  enum { ASCII = 1, WIDE, REGISTERED, TYPE_OFFSET = 32, MESSAGE_OFFSET = 40 };
  if (!gb_is_readable(attributes, MESSAGE_OFFSET + 8)) return NULL;
  uint64_t type = gb_field32(attributes, TYPE_OFFSET), message = gb_field64(attributes, MESSAGE_OFFSET);
  *wide = type == WIDE || (type == REGISTERED && message & 1);
  return (void *)(type == REGISTERED ? message - *wide : type == ASCII || type == WIDE ? message : 0);
}
