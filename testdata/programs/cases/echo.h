/* Checks that calls arrive as they were made. From each table, the wrappers' tests
 * generate a library of ECHO functions and one that CALLs them; echo.c loads those. */
#pragma once

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void begin_call(const char *name);
void send_value(void *value, size_t size, bool is_pointer);
void end_call(const char *name, const void *result, size_t size);
bool arrive(const char *name, const void *caller);
void receive_value(const void *value, size_t size);
void depart(void *result, size_t size);

#define SEND(type, name, is_pointer) \
  type name;                         \
  send_value(&name, sizeof name, is_pointer)

#define CALL(name, type, sendings, call) \
  begin_call(name);                      \
  sendings;                              \
  type result = call;                    \
  end_call(name, &result, sizeof result)

#define CALL_VOID(name, type, sendings, call) \
  begin_call(name);                           \
  sendings;                                   \
  call;                                       \
  end_call(name, "", 0)

#define RECEIVE(name) receive_value(&name, sizeof name)

/* gpublame's library asks the driver questions of its own. They fail, and do not count. */
#define ECHO(name, type, receipts)                            \
  type result;                                                \
  __builtin_memset(&result, 1, sizeof result);                \
  if (!arrive(name, __builtin_return_address(0))) return result; \
  receipts;                                                   \
  depart(&result, sizeof result);                             \
  return result

#define ECHO_VOID(name, type, receipts)                  \
  if (!arrive(name, __builtin_return_address(0))) return; \
  receipts;                                              \
  depart((char[1]){0}, 0)

/* What the tool in NVTX_INJECTION64_PATH gave for one of NVTX's functions, or NULL. */
void *injected(unsigned module, unsigned id);

/* No library is behind such a function, so errno stays as it was. */
#define CALL_INJECTED(caller, module, id) \
  if (injected(module, id)) caller(injected(module, id))
