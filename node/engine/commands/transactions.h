/* MULTI, EXEC and WATCH. */
#pragma once

#include "node/types/call/command.h"

extern const struct command_family transaction_commands;
