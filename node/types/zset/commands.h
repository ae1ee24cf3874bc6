#pragma once

#include "node/types/call/command.h"

extern const struct command_group GROUP_SORTED_SET, GROUP_GEO;

extern const struct command_family zset_commands;
extern const struct command_family zset_algebra_commands;
extern const struct command_family geo_commands;
extern const struct command_family geo_search_commands;
extern const struct command_family zset_pop_commands;
extern const struct command_family zset_range_commands;
