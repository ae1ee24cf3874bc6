#include "node/admin/cluster/commands.h"

#include "node/admin/cluster/peer_commands.h"
#include "node/admin/cluster/slot_keys.h"
#include "node/admin/cluster/topology.h"
#include "node/admin/common/internal.h"
#include "proto/memory.h"

struct cluster_commands {
    struct topology topology;
    struct slot_keys keys;
};

static struct cluster_commands *commands_of(const struct call *call)
{
    return call->context;
}

static void cmd_slots(struct call *call)
{
    topology_reply_slots(&commands_of(call)->topology, call);
}

static void cmd_shards(struct call *call)
{
    topology_reply_shards(&commands_of(call)->topology, call);
}

static void cmd_nodes(struct call *call)
{
    topology_reply_nodes(&commands_of(call)->topology, call);
}

static void cmd_myid(struct call *call)
{
    reply_text(call->reply, topology_own_id(call).text);
}

static void cmd_myshardid(struct call *call)
{
    reply_text(call->reply, topology_own_shard_id(call).text);
}

static void cmd_replicas(struct call *call)
{
    const struct directory_entry *shard;
    const struct shard_member *member = topology_find_node(call, call->argv[2], &shard);
    if (member == NULL)
        return;
    if (member == record_primary(&shard->record))
        topology_reply_replicas(call, shard);
    else
        reply_error(call->reply, "ERR The specified node is not a master");
}

static void cmd_count_failure_reports(struct call *call)
{
    const struct directory_entry *shard;
    if (topology_find_node(call, call->argv[2], &shard) != NULL)
        reply_integer(call->reply, 0);
}

static void cmd_keyslot(struct call *call)
{
    reply_integer(call->reply, slot_of_key(call->argv[2]));
}

static void cmd_countkeysinslot(struct call *call)
{
    slot_keys_count(&commands_of(call)->keys, call);
}

static void cmd_getkeysinslot(struct call *call)
{
    slot_keys_list(&commands_of(call)->keys, call);
}

static void cmd_slot_stats(struct call *call)
{
    slot_keys_stats(&commands_of(call)->keys, call);
}

static void cmd_failover(struct call *call)
{
    struct engine *engine = call->engine;
    if (!call_takes_at_most(call, 3))
        return;
    if (call->argc == 3 && !slice_is(call->argv[2], "force") &&
        !slice_is(call->argv[2], "takeover")) {
        reply_error(call->reply, ERR_SYNTAX);
    } else if (!engine->state.is_replica) {
        reply_error(call->reply, "ERR You should send CLUSTER FAILOVER to a replica");
    } else if (call->argc == 3) {
        reply_error(call->reply,
                    "ERR An in-sync replica replaces a dead primary by itself. To make "
                    "another one lead, at the risk of losing writes, run lapse-ctl "
                    "promote");
    } else if (engine->membership == NULL || !membership_is_in_sync(engine->membership) ||
               !replication_upstream_is(&engine->sync.replication, LINK_FOLLOWING)) {
        reply_error(call->reply, "ERR This replica is not in sync with its primary: see lapse-ctl "
                                 "status");
    } else {
        engine->cluster->wants_switchover = true;
        reply_ok(call->reply);
    }
}

static void cmd_links(struct call *call)
{
    reply_array(call->reply, 0);
}

static void cmd_ok(struct call *call)
{
    reply_ok(call->reply);
}

/* The summaries of these rows say what to do instead. */
static void refuse_bus_command(struct call *call)
{
    reply_errorf(call->reply, "ERR lapse has no cluster bus. %s", call->command->row->summary);
}

static void refuse_disabled(struct call *call)
{
    reply_error(call->reply, "ERR This instance has cluster support disabled");
}

#define MANAGES (CMD_ADMIN | CMD_STALE)
#define USE_REBALANCE "Use lapse-ctl rebalance to assign and move slots."
#define USE_DRAIN "Use lapse-ctl drain to take a shard's slots away."
#define USE_STATUS "etcd keeps the epochs, which lapse-ctl status shows."
#define DISABLED "Fails without cluster-enabled."

// clang-format off
static const struct command SUBCOMMANDS[] = {
    {"slots", cmd_slots, 2, CMD_ANY_STATE, .summary = "Lists the ranges of slots and their nodes."},
    {"shards", cmd_shards, 2, CMD_ANY_STATE, .summary = "Lists the shards, with slots and nodes."},
    {"nodes", cmd_nodes, 2, CMD_ANY_STATE, .summary = "Gives a line for each node."},
    {"info", topology_reply_info, 2, CMD_ANY_STATE, .summary = "Sums up the cluster."},
    {"myid", cmd_myid, 2, CMD_ANY_STATE, .summary = "Gives this node's id."},
    {"myshardid", cmd_myshardid, 2, CMD_ANY_STATE, .summary = "Gives the id of this node's shard."},
    {"replicas", cmd_replicas, 3, CMD_ADMIN | CMD_ANY_STATE,
     .syntax = "node-id", .summary = "Gives a line for each replica of a primary."},
    {"slaves", cmd_replicas, 3, CMD_ADMIN | CMD_ANY_STATE,
     .syntax = "node-id", .summary = "The older name of REPLICAS."},
    {"keyslot", cmd_keyslot, 3, CMD_ANY_STATE, .syntax = "key", .summary = "Gives a key's slot."},
    {"countkeysinslot", cmd_countkeysinslot, 3, CMD_STALE | CMD_MAY_READ,
     .syntax = "slot", .summary = "Counts this node's keys in a slot."},
    {"getkeysinslot", cmd_getkeysinslot, 4, CMD_STALE | CMD_MAY_READ,
     .syntax = "slot count", .summary = "Lists this node's keys in a slot."},
    {"slot-stats", cmd_slot_stats, -4, CMD_ANY_STATE,
     .syntax = "SLOTSRANGE first last|ORDERBY metric [LIMIT limit] [ASC|DESC]",
     .summary = "Counts the keys in each of this node's slots."},
    {"failover", cmd_failover, -2, MANAGES,
     .summary = "Has the primary hand its role to this replica, without losing a write."},
    {"count-failure-reports", cmd_count_failure_reports, 3, CMD_ADMIN | CMD_ANY_STATE,
     .syntax = "node-id", .summary = "Gives 0, since nodes do not report each other."},
    {"links", cmd_links, 2, CMD_ANY_STATE, .summary = "Gives an empty list: there is no bus."},
    {"saveconfig", cmd_ok, 2, MANAGES, .summary = "Does nothing, since etcd keeps the layout."},

    {"addslots", refuse_bus_command, -3, MANAGES, .summary = USE_REBALANCE},
    {"addslotsrange", refuse_bus_command, -4, MANAGES, .summary = USE_REBALANCE},
    {"setslot", refuse_bus_command, -4, MANAGES, .summary = USE_REBALANCE},
    {"migration", refuse_bus_command, -4, MANAGES, .summary = USE_REBALANCE},
    {"syncslots", refuse_bus_command, -3, MANAGES, .summary = USE_REBALANCE},
    {"delslots", refuse_bus_command, -3, MANAGES, .summary = USE_DRAIN},
    {"delslotsrange", refuse_bus_command, -4, MANAGES, .summary = USE_DRAIN},
    {"flushslots", refuse_bus_command, 2, MANAGES, .summary = USE_DRAIN},
    {"bumpepoch", refuse_bus_command, 2, MANAGES, .summary = USE_STATUS},
    {"set-config-epoch", refuse_bus_command, 3, MANAGES, .summary = USE_STATUS},
    {"meet", refuse_bus_command, -4, MANAGES,
     .summary = "Start the node with the same coordinator, and then run lapse-ctl rebalance."},
    {"replicate", refuse_bus_command, 3, MANAGES,
     .summary = "Start the node with that primary's shard name, which lapse-ctl status shows."},
    {"forget", refuse_bus_command, 3, MANAGES, .summary = "Use lapse-ctl forget to remove a node."},
    {"reset", refuse_bus_command, -2, MANAGES | CMD_NO_SCRIPT,
     .summary = "Use lapse-ctl drain and then lapse-ctl forget to remove a shard."},
    HELP_ROW,
    {0},
};

static const struct command CLUSTER_ROWS[] = {
    {"cluster", NULL, -2, .summary = "Shows the shards.", .subcommands = SUBCOMMANDS},
    {0},
};
static const struct command ASKING_ROWS[] = {
    {"asking", cmd_ok, 1, CMD_FAST, .summary = "Does nothing, since a slot moves all at once."},
    {0},
};
static const struct command DISABLED_CLUSTER_ROWS[] = {
    {"cluster", refuse_disabled, -2, CMD_ANY_STATE, .summary = DISABLED},
    {0},
};
static const struct command DISABLED_ASKING_ROWS[] = {
    {"asking", refuse_disabled, 1, CMD_FAST, .summary = DISABLED},
    {0},
};
// clang-format on

struct cluster_commands *cluster_commands_create(struct engine *engine)
{
    static const struct command_group GROUP_CLUSTER = {.name = "cluster"};
    static const struct command_family FAMILIES[2][2] = {
        {{&GROUP_SERVER, DISABLED_CLUSTER_ROWS}, {&GROUP_CONNECTION, DISABLED_ASKING_ROWS}},
        {{&GROUP_CLUSTER, CLUSTER_ROWS}, {&GROUP_CONNECTION, ASKING_ROWS}},
    };
    struct cluster_commands *commands = memory_zeroed(1, sizeof *commands);
    bool is_enabled = engine->config->cluster_enabled;
    for (size_t i = 0; i < COUNT_OF(FAMILIES[0]); i++)
        command_table_add(&engine->commands, &FAMILIES[is_enabled][i], commands);
    if (is_enabled)
        command_table_add(&engine->commands, &peer_commands, NULL);
    return commands;
}

void cluster_commands_destroy(struct cluster_commands *commands)
{
    topology_free(&commands->topology);
    slot_keys_free(&commands->keys);
    free(commands);
}
