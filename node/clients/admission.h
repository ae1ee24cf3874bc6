/* Decides whether a command may run now. */
#pragma once

#include "node/clients/hub.h"

/* The row's flags for these arguments. */
static inline unsigned call_flags(const struct call *call)
{
    const struct served_command *command = call->command;
    if (command->row->flags_for == NULL)
        return command->flags;
    return command->row->flags_for(command->context, call->argv, call->argc, command->flags) |
           CMD_ANY;
}

/* For a request from the wire; call->command may be NULL. A refusal has been replied to. */
enum verdict admission_check_request(struct call *call, unsigned *flags);
/* For a command of a script. */
enum verdict admission_check_nested(struct call *call, unsigned flags);
/* For a command that has waited: the node's state and its user's rules may have changed. */
enum verdict admission_check_resumed(struct call *call, unsigned flags);
/* For a command of a transaction. EXEC has passed the gates for it, but not its user's rules. */
bool admission_check_queued(struct call *call);
