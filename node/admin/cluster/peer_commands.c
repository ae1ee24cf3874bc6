#include "node/admin/cluster/peer_commands.h"

#include "node/engine/cluster/state.h"
#include "proto/number.h"

enum {
    FIRST_ARGUMENT = 4
};

/* The sender's directory may be old, and the address may be another node's by now. */
static bool is_addressed(struct call *call)
{
    const struct directory_entry *own = cluster_own_shard(call->engine);
    int64_t cluster_id;
    return (own != NULL && !call->engine->state.is_replica &&
            number_parse_integer(call->argv[2], &cluster_id) &&
            (uint64_t)cluster_id == own->record.cluster_id &&
            slice_equal(call->argv[3], slice_of(own->name))) ||
           call_fail(call, "ERR This node is not the primary of that shard");
}

static void publish(struct call *call)
{
    if (!broadcast_receive(&call->engine->cluster->broadcast, call->argv + FIRST_ARGUMENT,
                           call->argc - FIRST_ARGUMENT)) {
        reply_error(call->reply, ERR_SYNTAX);
        return;
    }
    /* As for a write, the reply waits for the in-sync replicas: the sender then forgets these. */
    call->engine->write_count++;
    reply_ok(call->reply);
}

static void hand_over(struct call *call)
{
    struct slice host;
    int port;
    char digits[NUMBER_TEXT_MAX];
    if (!member_name_split(call->argv[FIRST_ARGUMENT], &host, &port)) {
        reply_error(call->reply, ERR_SYNTAX);
        return;
    }
    struct slice argv[] = {
        SLICE("FAILOVER"), SLICE("TO"),  host, number_format_integer(digits, port),
        SLICE("TIMEOUT"),  SLICE("5000")};
    struct call failover = *call;
    failover.argv = argv;
    failover.argc = COUNT_OF(argv);
    failover.command = command_find_original(&call->engine->commands, argv[0]);
    failover.context = failover.command->context;
    failover.command->row->run(&failover);
}

static void cmd_peer(struct call *call)
{
    bool is_failover = slice_is(call->argv[1], "failover") && call->argc == FIRST_ARGUMENT + 1;
    if (!is_failover && !slice_is(call->argv[1], "publish"))
        reply_error(call->reply, ERR_SYNTAX);
    else if (is_addressed(call))
        (is_failover ? hand_over : publish)(call);
}

static const struct command ROWS[] = {
    {"lapse.peer", cmd_peer, -(FIRST_ARGUMENT + 1),
     CMD_ADMIN | CMD_NO_SCRIPT | CMD_NO_MULTI | CMD_STALE | CMD_MAY_REPLICATE | CMD_SKIP_SLOWLOG,
     .syntax = "PUBLISH|FAILOVER cluster shard argument [argument ...]",
     .summary = "Carries messages between shards, or CLUSTER FAILOVER. Only nodes send it.",
     .same_right_as = "psync"},
    {0},
};

const struct command_family peer_commands = {&GROUP_SERVER, ROWS};
