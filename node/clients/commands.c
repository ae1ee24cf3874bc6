#include "node/clients/commands.h"

#include "node/types/types.h"

void commands_add_all(struct command_table *table)
{
    types_add_commands(table);
    command_table_add(table, &transaction_commands, NULL);
    command_table_add(table, &pubsub_commands, NULL);
}
