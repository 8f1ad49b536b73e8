/* What the hooks of a standalone library are given. */
#ifndef GPUBLAME_HOOKS_H
#define GPUBLAME_HOOKS_H

#include <stdbool.h>

struct gpublame_call {
  const char *name;  /* the symbol: "cuMemcpyDtoH_v2" */
  const char *table; /* "driver", "cublas" */
  int count;         /* of arguments */
  void **arguments;  /* their addresses; before_call may change their values */
  void *result;      /* its address, or NULL for void; after_call may change its value */
  bool skip;         /* before_call may set it, and the result, to leave the function uncalled */
  void *data;        /* for before_call to leave something for after_call */
  const char *description;
};

/* You define these. They run on the calling thread, and may change errno. Calls
 * that they make themselves are not hooked. */
void before_call(struct gpublame_call *call);
void after_call(struct gpublame_call *call);

/* The address of the argument that the header gave this name, or NULL. */
void *gpublame_argument(const struct gpublame_call *call, const char *name);

/* A parameter's name, and its type as CLASS:SPELLING: "u32:unsigned int". Index -1 is the result. */
const char *gpublame_name(const struct gpublame_call *call, int index);
const char *gpublame_type(const struct gpublame_call *call, int index);

/* The function of this name in whichever loaded library has it, or NULL. */
void *gpublame_original(const char *name);

#endif
