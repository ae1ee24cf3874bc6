#pragma once

#include "node/types/call/command.h"

extern const struct command_group GROUP_STRING, GROUP_BITMAP, GROUP_HYPERLOGLOG;

extern const struct command_family string_commands;
extern const struct command_family bitfield_commands;
extern const struct command_family bitmap_commands;
extern const struct command_family bounded_counter_commands;
extern const struct command_family comparison_commands;
extern const struct command_family counter_commands;
extern const struct command_family hyperloglog_commands;
extern const struct command_family lcs_commands;
