#pragma once

#include "node/clients/command.h"

extern const struct command_family list_commands;
extern const struct command_family list_pop_commands;
