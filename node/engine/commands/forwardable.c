#include "node/engine/commands/forwardable.h"

#include "node/engine/state/role.h"
#include "node/scripting/scripting.h"

bool command_needs_primary(const struct call *call, unsigned flags)
{
    const struct served_command *command = call->command;
    if ((flags & CMD_WRITE) != 0)
        return true;
    if ((flags & (CMD_MAY_REPLICATE | CMD_READ)) != CMD_MAY_REPLICATE)
        return (flags & (CMD_BLOCKING | CMD_NOT_QUEUED)) != 0 &&
               (command_is(command, "wait") || command_is(command, "waitaof") ||
                command_is(command, "watch"));
    /* The script cache is each node's own. Sentinels meet on each node's own channel. */
    if (command_is(command, "evalsha"))
        return scripting_source_of(call->engine->scripting, call->argv[1]) != NULL;
    return !client_is_sentinel(call->client);
}

bool command_is_portable(const struct served_command *command)
{
    return (command->flags & (CMD_NO_SCRIPT | CMD_ADMIN)) == 0 ||
           command->group == &GROUP_SCRIPTING || command->group == &GROUP_TRANSACTION;
}

const struct served_command *transaction_find_unportable(const struct transaction *transaction)
{
    const struct queued_command *queued =
        BUFFER_ITEMS(&transaction->queue.commands, struct queued_command);
    for (size_t i = 0; i < queue_count(&transaction->queue); i++) {
        if (!command_is_portable(queued[i].command))
            return queued[i].command;
    }
    return NULL;
}
