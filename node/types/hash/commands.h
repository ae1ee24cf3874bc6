#pragma once

#include "node/clients/command.h"
#include "node/types/descriptor/dialect.h"

extern const struct command_family hash_commands;
extern const struct command_family hash_deadline_commands;
extern const struct command_family hash_getex_commands;

extern const struct phrase hash_dialect[];
