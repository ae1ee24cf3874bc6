#pragma once

#include "node/types/call/command.h"

extern const struct command_group GROUP_HASH;

extern const struct command_family hash_commands;
extern const struct command_family hash_deadline_commands;
extern const struct command_family hash_getex_commands;
