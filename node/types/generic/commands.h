#pragma once

#include "node/types/call/command.h"

extern const struct command_family key_commands;
extern const struct command_family database_commands;
extern const struct command_family deadline_commands;
extern const struct command_family dump_commands;
extern const struct command_family object_commands;
extern const struct command_family sort_commands;
