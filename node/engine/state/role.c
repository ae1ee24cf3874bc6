#include "node/engine/state/role.h"

#include "node/engine/replies/held.h"

/* Sentinel sends a former primary its CLIENT KILL about this long after a promotion. */
#define SENTINEL_SWITCH_US (10 * US_PER_SECOND)

bool client_is_sentinel(const struct client *client)
{
    return client->name != NULL && strncmp(client->name, "sentinel-", strlen("sentinel-")) == 0;
}

bool role_is_mistaken_by(const struct engine *engine, const struct client *client)
{
    return engine->state.is_replica && !client_is_sentinel(client) &&
           (!replication_is_settled_replica(&engine->sync.replication) ||
            engine->role_change.dismiss_at_us != NEVER);
}

/* A client that waits gets no error first: libraries reconnect after a close, but not after that.
 */
static void dismiss_clients(struct engine *engine)
{
    struct client *client;
    TAILQ_FOREACH (client, &engine->clients.all, in_all) {
        if (role_forwards_for(engine, client))
            continue;
        if (client->writes != NULL)
            client->writes->written_offset = 0;
        bool knows = client->id == engine->role_change.demoter_id || client_is_sentinel(client);
        if (client->state == CLIENT_HANDED_OVER || (knows && client->wait == NULL))
            continue;
        wait_cancel(client);
        client_close_after_replies(client);
    }
}

static void note_role(struct engine *engine, enum replication_event event)
{
    struct role_change *change = &engine->role_change;
    const struct client *current = engine->clients.current;
    engine->log->role = engine->state.is_replica ? 'S' : 'M';
    if (current != NULL || engine->sync.replication.handover.state == HANDOVER_DRAINING)
        change->demoter_id = current != NULL ? current->id : 0;
    /* Sentinel names this node for a moment yet, so clients come back. It will find a replica here,
     * and so never close them itself. */
    if (!engine->state.is_replica)
        change->dismiss_at_us = NEVER;
    else if (event == REPLICATION_ROLE_DECIDED)
        change->dismiss_at_us = engine->state.now_us + SENTINEL_SWITCH_US;
}

static void rewrite_config(const struct engine *engine)
{
    struct buffer error = {0};
    if (engine->config->file[0] != '\0' && !config_rewrite(engine->config, &error))
        log_warning(engine->log, "The new role could not be saved: %.*s",
                    SLICE_FORMAT(buffer_slice(&error)));
    buffer_free(&error);
}

static void on_event(void *context, enum replication_event event)
{
    struct engine *engine = context;
    engine_take_time(engine);
    engine_refresh(engine);
    note_role(engine, event);
    if (event == REPLICATION_DEMOTED)
        dismiss_clients(engine);
    else if (event == REPLICATION_ROLE_DECIDED)
        rewrite_config(engine);
    else if (engine->sync.replication.recovery.pulling)
        blocking_interrupt_all(&engine->blocking, ERR_RECOVERING); /* they would pop what arrives */
    clients_unpark(&engine->clients);
}

/* Only the end of its connection tells a client that WAIT cannot vouch for its earlier writes. */
static void dismiss_writers(struct engine *engine)
{
    struct client *client;
    TAILQ_FOREACH (client, &engine->clients.all, in_all) {
        if (!role_forwards_for(engine, client) || client_is_gone(client) ||
            client->writes == NULL || client->writes->written_offset == 0)
            continue;
        /* Under a coordinator, only writes that were never acknowledged are dropped. */
        if (engine->sync.replication.leases.is_on)
            client->writes->written_offset = 0;
        else
            client_close_after_replies(client);
    }
}

/* The offsets that follow have nothing to do with those that replies wait for. */
static void before_replace(void *context)
{
    struct engine *engine = context;
    persistence_forget_data(&engine->persistence);
    hold_fail_unstored(&engine->confirmations,
                       "UNCONFIRMED The write was lost with this node's role as primary");
    if (engine->sync.replication.incoming.drops_writes)
        dismiss_writers(engine);
}

struct sync_listener role_listener(struct engine *engine)
{
    return (struct sync_listener){engine, on_event, before_replace};
}

void role_tick(struct engine *engine)
{
    if (!replication_is_due(&engine->sync.replication, engine->role_change.dismiss_at_us))
        return;
    engine->role_change.dismiss_at_us = NEVER;
    dismiss_clients(engine);
}
