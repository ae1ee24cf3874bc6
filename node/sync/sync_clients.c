#include "node/clients/blocking.h"
#include "node/sync/client_sync.h"
#include "proto/memory.h"

#include <sys/param.h>

/* Sentinel sends a former primary its CLIENT KILL about this long after a promotion. */
#define SENTINEL_SWITCH_US (10 * US_PER_SECOND)

struct client_sync *client_sync_of(struct sync_clients *clients, struct client *client)
{
    if (client->sync == NULL) {
        client->sync = memory_allocate(sizeof(*client->sync));
        *client->sync = (struct client_sync){.clients = clients, .client = client};
    }
    return client->sync;
}

uint64_t sync_clients_written_offset(const struct client *client)
{
    return client->sync != NULL ? client->sync->written_offset : 0;
}

static void on_release(void *context, struct client *client)
{
    (void)context;
    if (client->sync == NULL)
        return;
    hold_forget(client->sync);
    free(client->sync);
    client->sync = NULL;
}

static void after_write(void *context, struct client *client, uint64_t reply_position)
{
    struct sync_clients *clients = context;
    struct client_sync *state = client_sync_of(clients, client);
    struct replication *replication = &clients->sync.replication;
    if (!client_is_blocked_on_keys(client) && !replication->replica)
        replication_note_client_write(replication);
    state->written_offset = replication_offset(replication);
    if (clients->sync.first_flush_offset != 0)
        clients->stored_offset = MIN(clients->stored_offset, clients->sync.first_flush_offset - 1);
    if (clients->sync.config->sync_replicas > 0 || clients->stored_offset != UINT64_MAX)
        hold_reply(state, reply_position);
}

/* Admitting commands */

static const unsigned READING_FLAGS = CMD_READ | CMD_HEALTH_CHECK;

static unsigned access_of(const struct call *call, unsigned flags)
{
    unsigned access =
        (flags & READING_FLAGS ? SYNC_READS : 0) | (flags & CMD_WRITE ? SYNC_WRITES : 0);
    if (flags & CMD_MAY_REPLICATE)
        access |= call->command->group == &GROUP_PUBSUB ? SYNC_PUBLISHES : SYNC_MAY_WRITE;
    return access;
}

/* Whether the client may have come to this replica because it was the primary a moment ago. */
static bool is_taken_for_primary(const struct sync_clients *clients, const struct client *client)
{
    const struct replication *replication = &clients->sync.replication;
    return replication->replica && !client_is_sentinel(client) &&
           (!replication_is_settled_replica(replication) || clients->dismiss_at_us != NEVER);
}

static enum verdict admit(void *context, struct call *call, unsigned flags)
{
    struct sync_clients *clients = context;
    enum verdict promotion = flags & PROMOTION_FLAGS ? promotion_admit(clients, call) : VERDICT_RUN;
    if (promotion != VERDICT_RUN)
        return promotion;
    unsigned access = access_of(call, flags);
    /* A message would miss the new primary's subscribers, so it fares as a write does. */
    if ((access & SYNC_PUBLISHES) && is_taken_for_primary(clients, call->client))
        access |= SYNC_WRITES;
    enum sync_verdict verdict = sync_admit(&clients->sync, access);
    /* A node that only holds reads back for a moment is healthy. */
    if (verdict == SYNC_RUN || (verdict == SYNC_WAIT && (flags & CMD_HEALTH_CHECK)))
        return VERDICT_RUN;
    if (verdict == SYNC_WAIT)
        return VERDICT_PARK;
    reply_error(call->reply, clients->sync.refusal);
    /* Some libraries look for the new primary only when their connection ends. */
    if ((access & SYNC_WRITES) && is_taken_for_primary(clients, call->client))
        client_close_after_replies(call->client);
    return VERDICT_REFUSE;
}

/* The gate is asked only about commands that it might stop. */
static void update_concerns(void *context)
{
    struct sync_clients *clients = context;
    unsigned guarded = clients->sync.guarded;
    clients->gate.concerns = (clients->sync.replication.replica ? PROMOTION_FLAGS : 0) |
                             (clients->dismiss_at_us != NEVER ? CMD_MAY_REPLICATE : 0) |
                             (guarded & SYNC_READS ? READING_FLAGS : 0) |
                             (guarded & SYNC_WRITES ? CMD_WRITE : 0) |
                             (guarded & SYNC_MAY_WRITE ? CMD_MAY_REPLICATE : 0);
}

/* Changes of role */

/* A client that waits gets no error first: libraries reconnect after a close, but not after that.
 */
static void dismiss_clients(struct sync_clients *clients)
{
    struct client *client;
    TAILQ_FOREACH (client, &clients->hub->clients, in_hub) {
        if (client->sync != NULL)
            client->sync->written_offset = 0;
        bool knows = client->id == clients->demoter_id || client_is_sentinel(client);
        if (client->state == CLIENT_HANDED_OVER || (knows && client->wait == NULL))
            continue;
        wait_cancel(client);
        client_close_after_replies(client);
    }
}

static void note_role(struct sync_clients *clients, enum replication_event event)
{
    const struct replication *replication = &clients->sync.replication;
    const struct client *current = clients->hub->current;
    if (current != NULL || replication->handover.state == HANDOVER_DRAINING)
        clients->demoter_id = current != NULL ? current->id : 0;
    /* Sentinel names this node for a moment yet, so clients come back. It will find a replica here,
     * and so never close them itself. */
    if (!replication->replica)
        clients->dismiss_at_us = NEVER;
    else if (event == REPLICATION_ROLE_DECIDED)
        clients->dismiss_at_us = clients->hub->now_us + SENTINEL_SWITCH_US;
    update_concerns(clients);
}

static void rewrite_config(const struct sync_clients *clients)
{
    struct buffer error = {0};
    if (clients->sync.config->file[0] != '\0' && !config_rewrite(clients->sync.config, &error))
        log_warning(clients->log, "The new role could not be saved: %.*s",
                    SLICE_FORMAT(buffer_slice(&error)));
    buffer_free(&error);
}

static void notify(void *context, enum replication_event event)
{
    struct sync_clients *clients = context;
    clients->log->role = clients->sync.replication.replica ? 'S' : 'M';
    note_role(clients, event);
    if (event == REPLICATION_DEMOTED)
        dismiss_clients(clients);
    else if (event == REPLICATION_ROLE_DECIDED)
        rewrite_config(clients);
    else if (clients->sync.replication.recovery.pulling)
        blocking_interrupt_all(clients->hub, ERR_RECOVERING); /* they would pop what arrives */
    hub_unpark(clients->hub);
}

static void write_log(void *context, bool warning, const char *text)
{
    const struct sync_clients *clients = context;
    log_write(clients->log, warning ? LEVEL_WARNING : LEVEL_NOTICE, "%s", text);
}

void sync_clients_init(struct sync_clients *clients, struct hub *hub, struct config *config,
                       struct log *log, struct instant now, uint64_t seed)
{
    *clients = (struct sync_clients){
        .hub = hub,
        .log = log,
        .stored_offset = UINT64_MAX,
        .dismiss_at_us = NEVER,
        .gate = {.context = clients,
                 .admit = admit,
                 .after_write = after_write,
                 .on_release = on_release},
    };
    hub_add_gate(hub, &clients->gate);
    struct sync_hooks hooks = {
        .log = write_log,
        .notify = notify,
        .refreshed = update_concerns,
        .context = clients,
    };
    sync_init(&clients->sync, hub->store, config, hooks, now, seed);
    sync_clients_set_time(clients, now);
}

void sync_clients_free(struct sync_clients *clients)
{
    sync_free(&clients->sync);
}

void sync_clients_set_time(struct sync_clients *clients, struct instant now)
{
    clients->hub->now_us = now.monotonic_us;
    clients->hub->wall_us = now.wall_us;
    clients->sync.replication.paused = clients->hub->pause_mode != PAUSE_NONE;
    sync_set_time(&clients->sync, now);
}

void sync_clients_tick(struct sync_clients *clients)
{
    struct hub *hub = clients->hub;
    struct replication *replication = &clients->sync.replication;
    replication->paused = hub->pause_mode != PAUSE_NONE;
    sync_tick(&clients->sync);
    if (replication_is_due(replication, clients->dismiss_at_us)) {
        clients->dismiss_at_us = NEVER;
        dismiss_clients(clients);
    }
    if (replication_is_settled_replica(replication))
        blocking_serve(hub);
    hold_review_all(clients);
    awaiting_review_all(clients);
    promotion_review(clients);
}
