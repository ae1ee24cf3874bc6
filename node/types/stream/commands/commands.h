#pragma once

#include "node/types/call/command.h"

extern const struct command_group GROUP_STREAM;

extern const struct command_family stream_commands;
extern const struct command_family stream_claim_commands;
extern const struct command_family stream_deletion_commands;
extern const struct command_family stream_group_commands;
extern const struct command_family stream_idempotence_commands;
extern const struct command_family stream_info_commands;
extern const struct command_family stream_pending_commands;
extern const struct command_family stream_read_commands;
