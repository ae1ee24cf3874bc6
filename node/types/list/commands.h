#pragma once

#include "node/types/call/command.h"

extern const struct command_group GROUP_LIST;

extern const struct command_family list_commands;
extern const struct command_family list_pop_commands;
