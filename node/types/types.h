/* Joins the types that proto/value_types.h lists to the store and to a table of commands. */
#pragma once

#include "node/types/call/command.h"

/* The commands of every type, and those that work on any key. */
void types_add_commands(struct command_table *table);
