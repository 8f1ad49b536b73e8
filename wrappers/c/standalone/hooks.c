/* Your code: these two run around every wrapped call. generated/hooks.h says what they get. */
#include <stdio.h>

#include "hooks.h"

void before_call(struct gpublame_call *call) { fprintf(stderr, "%s\n", call->name); }

void after_call(struct gpublame_call *call) { (void)call; }
