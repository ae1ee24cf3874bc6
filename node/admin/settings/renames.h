/* rename-command. Access rules, statistics and COMMAND keep to the original names, as in Redis. */
#pragma once

#include "proto/buffer.h"

struct admin;

/* Applies the `rename-command` lines, once every family is there. */
bool admin_rename_commands(struct admin *admin, struct buffer *error);
