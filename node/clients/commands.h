/* The commands that a node serves without sockets, files or replicas. */
#pragma once

#include "node/types/call/command.h"

extern const struct command_family transaction_commands;
extern const struct command_family pubsub_commands;

/* Those, and the data commands. */
void commands_add_all(struct command_table *table);
