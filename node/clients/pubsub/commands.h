#pragma once

#include "node/types/call/command.h"

/* Their context is a struct pubsub. */
extern const struct command_family pubsub_commands;
