/* Which commands a replica has its primary run, and which a primary runs for a replica. */
#pragma once

#include "node/engine/state/engine.h"

/* Whether it must run on the primary. Not for EXEC, nor for a command that is being queued. */
bool command_needs_primary(const struct call *call, unsigned flags);
/* False for one that concerns the node or the connection on which it runs. */
bool command_is_portable(const struct served_command *command);
/* The first queued command that is not portable, or NULL. */
const struct served_command *transaction_find_unportable(const struct transaction *transaction);
