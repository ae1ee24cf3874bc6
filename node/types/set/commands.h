#pragma once

#include "node/clients/command.h"

extern const struct command_family set_commands;
extern const struct command_family set_algebra_commands;
