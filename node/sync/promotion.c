/* Sentinel's promotion waits, with the rest of its transaction, for the primary to step down. */
#include "node/sync/client_sync.h"

bool client_is_sentinel(const struct client *client)
{
    return client->name != NULL && strncmp(client->name, "sentinel-", strlen("sentinel-")) == 0;
}

static bool is_command(const struct call *call, const char *name)
{
    return strcmp(call->command->full_name, name) == 0;
}

static bool is_promotion(const struct call *call)
{
    return call->argc == 3 && (is_command(call, "slaveof") || is_command(call, "replicaof")) &&
           slice_is(call->argv[1], "no") && slice_is(call->argv[2], "one");
}

/* Whether this is the promotion itself, or the EXEC of a transaction that has one. */
static bool runs_promotion(struct sync_clients *clients, const struct call *call)
{
    struct client *client = call->client;
    struct client_sync *state = client_sync_of(clients, client);
    bool runs_now = is_promotion(call);
    /* Without one, `promotes` is left from an earlier transaction. */
    bool has_admin = (client->transaction.any_flags & CMD_ADMIN) != 0;
    if (client->transaction.open && !is_command(call, "exec")) {
        state->promotes = runs_now || (state->promotes && has_admin);
        return false;
    }
    if (client->transaction.open)
        runs_now = state->promotes && has_admin && !client->transaction.refused;
    return runs_now;
}

enum verdict promotion_admit(struct sync_clients *clients, struct call *call)
{
    struct replication *replication = &clients->sync.replication;
    if (call->origin != ORIGIN_CLIENT || !client_is_sentinel(call->client) ||
        !runs_promotion(clients, call))
        return VERDICT_RUN;
    /* Sentinel may have chosen from a report that is older than this node's full sync. */
    if (replication->replica && !replication_is_promotable(replication)) {
        log_warning(clients->log, "Sentinel's promotion was refused: no whole data set is here");
        reply_error(call->reply, "ERR This replica has no whole data set to take over with");
        return VERDICT_REFUSE;
    }
    if (!handover_wait_for_primary(replication))
        return VERDICT_RUN;
    clients->sentinel_parked = true;
    return VERDICT_PARK;
}

void promotion_review(struct sync_clients *clients)
{
    if (clients->sentinel_parked &&
        clients->hub->now_us >= clients->sync.replication.handover.waiting_till_us) {
        clients->sentinel_parked = false;
        hub_unpark(clients->hub);
    }
}
