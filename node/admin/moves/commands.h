/* LAPSE.SLOTS. */
#pragma once

#include "node/types/call/call.h"

extern const struct command_family slots_commands;
