/* Decides whether a command may run now. */
#pragma once

#include "node/engine/state/engine.h"

/* For every command: a request, whose call->command may be NULL, one that has waited, one of a
 * transaction, or one of a script. Sets the flags that it has with these arguments. */
enum verdict admission_check(struct call *call, unsigned *flags);
/* For a client whose last command has had VERDICT_FORWARD: whether this one would too. It replies
 * nothing, since the reply would overtake the earlier ones. */
bool admission_joins_burst(struct call *call);
