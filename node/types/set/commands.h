#pragma once

#include "node/types/call/command.h"

extern const struct command_group GROUP_SET;

extern const struct command_family set_commands;
extern const struct command_family set_algebra_commands;
