/* What the wrappers of a standalone library call. */
#ifndef GB_HOOKED_H
#define GB_HOOKED_H

#include "hooks.h"
#include "wrapper.h"

struct gb_hooked {
  struct gpublame_call call;
  void *target; /* NULL if there is nothing to call */
  bool is_seen;
};

/* A description is the table's name, then a name and a type for the result and for each
 * parameter, each with a 0 after it. With none, the hooks do not run. NULL ends the arguments. */
void gb_before(struct gb_hooked *hooked, unsigned function, enum gb_route route, const char *description, void **arguments, void *result);
void gb_after(struct gb_hooked *hooked);

#endif
