#include "node/types/families.h"

// clang-format off
static const struct command_family *const FAMILIES[] = {
    &string_commands,
    &counter_commands,
    &lcs_commands,
    &hyperloglog_commands,
    &key_commands,
    &object_commands,
    &payload_commands,
    &database_commands,
    &deadline_commands,
    &transaction_commands,
    &pubsub_commands,
    &list_commands,
    &list_pop_commands,
    &bitmap_commands,
    &bitfield_commands,
    &sort_commands,
    &stream_commands,
    &stream_read_commands,
    &stream_group_commands,
    &stream_pending_commands,
    &stream_claim_commands,
    &stream_info_commands,
    &hash_commands,
    &hash_deadline_commands,
    &hash_exchange_commands,
    &set_commands,
    &set_algebra_commands,
    &zset_commands,
    &zset_range_commands,
    &zset_pop_commands,
    &zset_algebra_commands,
    &geo_commands,
    &geo_search_commands,
};
// clang-format on

void commands_add_all(struct command_table *table)
{
    for (size_t i = 0; i < COUNT_OF(FAMILIES); i++)
        command_table_add(table, FAMILIES[i], NULL);
}
