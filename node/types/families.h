/* The data commands, a family to a file. */
#pragma once

#include "node/clients/command.h"

extern const struct command_family string_commands;
extern const struct command_family counter_commands;
extern const struct command_family lcs_commands;
extern const struct command_family hyperloglog_commands;
extern const struct command_family key_commands;
extern const struct command_family object_commands;
extern const struct command_family payload_commands;
extern const struct command_family database_commands;
extern const struct command_family deadline_commands;
extern const struct command_family transaction_commands;
extern const struct command_family pubsub_commands;
extern const struct command_family list_commands;
extern const struct command_family list_pop_commands;
extern const struct command_family bitmap_commands;
extern const struct command_family bitfield_commands;
extern const struct command_family sort_commands;
extern const struct command_family stream_commands;
extern const struct command_family stream_read_commands;
extern const struct command_family stream_group_commands;
extern const struct command_family stream_pending_commands;
extern const struct command_family stream_claim_commands;
extern const struct command_family stream_info_commands;
extern const struct command_family hash_commands;
extern const struct command_family hash_deadline_commands;
extern const struct command_family hash_exchange_commands;
extern const struct command_family set_commands;
extern const struct command_family set_algebra_commands;
extern const struct command_family zset_commands;
extern const struct command_family zset_range_commands;
extern const struct command_family zset_pop_commands;
extern const struct command_family zset_algebra_commands;
extern const struct command_family geo_commands;
extern const struct command_family geo_search_commands;

/* Adds every family that needs no context. */
void commands_add_all(struct command_table *table);
