/* Decides whether a command may run now. */
#pragma once

#include "node/engine/state/engine.h"

/* For every command: a request, whose call->command may be NULL, one that has waited, one of a
 * transaction, or one of a script. Sets the flags that it has with these arguments. */
enum verdict admission_check(struct call *call, unsigned *flags);
