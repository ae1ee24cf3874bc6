/* SYNC, PSYNC and REPLCONF, by which Redis and Valkey follow this node. */
#include "node/admin/replication/replication.h"

#include "proto/memory.h"

static struct introduction *introduction_of(struct client *client)
{
    if (client->introduction == NULL)
        client->introduction = memory_zeroed(1, sizeof *client->introduction);
    return client->introduction;
}

static void open_link(struct call *call, const struct redis_position *position)
{
    struct engine *engine = call->engine;
    struct introduction introduction = *introduction_of(call->client);
    const char *refusal = redis_feeder_refusal(&engine->redis_feeder, &introduction);
    if (refusal != NULL) {
        reply_error(call->reply, refusal);
        return;
    }
    struct address *address = &introduction.address;
    if (address->host[0] == '\0')
        address_set(address, replication_peer_host(call->client), address->port);
    engine->host.adopt_link(engine->host.context, call->client,
                            redis_feeder_accept(&engine->redis_feeder, &introduction, position));
}

static void cmd_sync(struct call *call)
{
    open_link(call, NULL);
}

/* It names the first byte that it lacks. What cannot be a position here gets a full sync. */
static void cmd_psync(struct call *call)
{
    struct slice id = call->argv[1];
    int64_t next_offset;
    if (call->argc > 3) {
        reply_error(call->reply, slice_is(call->argv[3], "failover")
                                     ? "ERR FAILOVER cannot hand over from Redis to lapse"
                                     : ERR_SYNTAX);
    } else if (call_integer(call, 2, &next_offset)) {
        struct redis_position position = {0};
        if (id.len == REDIS_ID_LEN && next_offset > 0) {
            slice_copy_to(position.id, id);
            position.offset = (uint64_t)next_offset - 1;
        }
        open_link(call, &position);
    }
}

static void cmd_replconf(struct call *call)
{
    replconf_run(introduction_of(call->client), call->argv + 1, call->argc - 1, call->reply);
}

static const struct command rows[] = {
    {"psync", cmd_psync, -3, LINK_OPENING, .syntax = "replicationid offset",
     .summary = "Opens the link of a replica that is Redis or Valkey."},
    {"sync", cmd_sync, 1, LINK_OPENING, .syntax = "",
     .summary = "Sends an RDB file of the data, and then each change as commands."},
    {"replconf", cmd_replconf, -1, CMD_ADMIN | CMD_NO_SCRIPT | CMD_LOADING | CMD_STALE,
     .syntax = "", .summary = "Tells of a replica that is about to send SYNC or PSYNC."},
    {0},
};

const struct command_family psync_commands = {&GROUP_SERVER, rows};
