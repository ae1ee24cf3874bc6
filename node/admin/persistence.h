/* The commands and the INFO fields of persistence. */
#pragma once

#include "node/admin/admin.h"
#include "node/persist/persistence.h"

extern const struct command_family persistence_commands;

void persistence_add_to_admin(struct persistence *persistence, struct admin *admin);
