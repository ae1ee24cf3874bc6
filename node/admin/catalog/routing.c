#include "node/admin/catalog/routing.h"

#define UNSTABLE "nondeterministic_output"
#define UNORDERED "nondeterministic_output_order"
#define ALL_NODES "request_policy:all_nodes"
#define ALL_SHARDS "request_policy:all_shards"
#define MULTI_SHARD "request_policy:multi_shard"
#define SPECIAL_REQUEST "request_policy:special"
#define ALL_SUCCEEDED "response_policy:all_succeeded"
#define SUM "response_policy:agg_sum"
#define SPECIAL "response_policy:special"

static const struct {
    const char *tips[3];
    const char *commands;
} TIPS[] = {
    {{UNSTABLE},
     "client|info client|list dump hpttl hrandfield hscan httl lastsave migrate object|encoding "
     "object|freq object|idletime object|refcount pttl spop srandmember sscan time ttl xadd "
     "xautoclaim xclaim xinfo|consumers xpending xtrim zrandmember zscan"},
    {{UNSTABLE},
     "cluster|bumpepoch cluster|count-failure-reports cluster|getkeysinslot cluster|info "
     "cluster|links cluster|myshardid cluster|nodes cluster|replicas cluster|shards cluster|slaves "
     "cluster|slots cluster|syncslots"},
    {{UNSTABLE, ALL_SHARDS}, "cluster|slot-stats"},
    {{UNSTABLE, ALL_NODES, SPECIAL},
     "latency|doctor latency|graph latency|histogram latency|history latency|latest"},
    {{UNSTABLE, ALL_SHARDS, SPECIAL},
     "function|stats info memory|doctor memory|malloc-stats memory|stats"},
    {{UNSTABLE, SPECIAL_REQUEST, SPECIAL}, "hotkeys|get scan"},
    {{UNORDERED},
     "command command|docs command|info command|list function|list hgetall hkeys hvals module|list "
     "sdiff sinter smembers sunion"},
    {{ALL_NODES, UNSTABLE}, "commandlog|get slowlog|get"},
    {{ALL_NODES, SUM}, "latency|reset"},
    {{ALL_NODES, SUM, UNSTABLE}, "commandlog|len slowlog|len"},
    {{ALL_NODES, ALL_SUCCEEDED},
     "acl|deluser acl|save acl|setuser client|setinfo client|setname commandlog|reset "
     "config|resetstat config|rewrite config|set script|flush script|load slowlog|reset"},
    {{ALL_SHARDS, UNORDERED}, "keys"},
    {{ALL_SHARDS, "response_policy:agg_logical_and"}, "script|exists"},
    {{ALL_SHARDS, "response_policy:agg_min"}, "wait waitaof"},
    {{ALL_SHARDS, SUM}, "dbsize"},
    {{ALL_SHARDS, ALL_SUCCEEDED},
     "flushall flushdb function|delete function|flush function|load function|restore memory|purge "
     "ping"},
    {{ALL_SHARDS, "response_policy:one_succeeded"}, "function|kill script|kill"},
    {{ALL_SHARDS, SPECIAL, UNSTABLE}, "randomkey"},
    {{MULTI_SHARD}, "mget"},
    {{MULTI_SHARD, SUM}, "del exists touch unlink"},
    {{MULTI_SHARD, ALL_SUCCEEDED}, "mset msetex"},
    {{SPECIAL_REQUEST}, "hotkeys|reset hotkeys|start hotkeys|stop"},
};

static const struct key_search SEARCHES[] = {
    {"georadius", KEY_OVERWRITE, "STORE", .start = 6},
    {"georadius", KEY_OVERWRITE, "STOREDIST", .start = 6},
    {"georadiusbymember", KEY_OVERWRITE, "STORE", .start = 5},
    {"georadiusbymember", KEY_OVERWRITE, "STOREDIST", .start = 5},
    {"migrate", KEY_TAKE, .start = 3},
    {"migrate", KEY_TAKE, "KEYS", .start = -2, .last = -1, .is_incomplete = true},
    {"sort", .access = KEY_READ},
    {"sort", .access = KEY_OVERWRITE},
    {"sort_ro", .access = KEY_READ},
    {"spublish", .start = 1, .is_channel = true},
    {"ssubscribe", .start = 1, .last = -1, .is_channel = true},
    {"sunsubscribe", .start = 1, .last = -1, .is_channel = true},
    {"xread", KEY_READ, "STREAMS", .start = 1, .last = -1, .limit = 2},
    {"xreadgroup", KEY_READ, "STREAMS", .start = 4, .last = -1, .limit = 2},
};

size_t command_key_searches(const struct served_command *command, const struct key_search **first)
{
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(SEARCHES); i++)
        if (strcmp(SEARCHES[i].command, command->full_name) == 0 && count++ == 0)
            *first = &SEARCHES[i];
    return count;
}

size_t command_tips(const struct served_command *command, const char *const **first)
{
    for (size_t i = 0; i < COUNT_OF(TIPS); i++) {
        if (!command_is_among(slice_of(command->full_name), TIPS[i].commands))
            continue;
        size_t count = 0;
        while (count < COUNT_OF(TIPS[i].tips) && TIPS[i].tips[count] != NULL)
            count++;
        *first = TIPS[i].tips;
        return count;
    }
    return 0;
}
