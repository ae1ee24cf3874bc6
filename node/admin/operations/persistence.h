/* The commands and the INFO fields of persistence. */
#pragma once

#include "node/admin/common/internal.h"

extern const struct command_family persistence_commands;

void persistence_add_to_admin(struct engine *engine, struct admin *admin);
