#include "node/engine/coordination/coordination.h"

#include "node/engine/coordination/orders.h"
#include "node/engine/replies/held.h"
#include "node/store/keyspace/slot_state.h"
#include "proto/memory.h"

#define TROUBLE_PERIOD_US (200 * US_PER_MS)
#define LEAVING_US (2 * US_PER_SECOND)

/* The membership goes by the time at which it hears of something. */

static const struct coordinator_listener *listener_of(struct engine *engine)
{
    engine_read_time(engine);
    return &engine->membership->listener;
}

static void on_snapshot(void *engine, const struct coordinator_entry *entries, size_t count,
                        struct slice local_host)
{
    const struct coordinator_listener *listener = listener_of(engine);
    listener->on_snapshot(listener->context, entries, count, local_host);
}

static void on_changes(void *engine, const struct coordinator_entry *entries, size_t count)
{
    const struct coordinator_listener *listener = listener_of(engine);
    listener->on_changes(listener->context, entries, count);
}

static void on_outcome(void *engine, uint64_t id, enum transaction_outcome outcome,
                       const struct coordinator_entry *entries, size_t count)
{
    const struct coordinator_listener *listener = listener_of(engine);
    listener->on_outcome(listener->context, id, outcome, entries, count);
}

static void on_trouble(void *engine, const char *trouble)
{
    const struct coordinator_listener *listener = listener_of(engine);
    listener->on_trouble(listener->context, trouble);
}

static void abandon_writes(void *context, const char *reason)
{
    struct engine *engine = context;
    hold_fail_unconfirmed(&engine->confirmations, reason);
}

/* A new cluster starts without slots, and an operator shares them out. */
static struct slot_set slots_of_data(void *context)
{
    const struct engine *engine = context;
    const struct slot_state *state = store_slot_state(engine->store);
    struct slot_set slots = state->owned;
    if (!engine->config->cluster_enabled ||
        (state->cluster_id == 0 && store_key_count(engine->store) > 0))
        slot_set_add_range(&slots, (struct slot_range){0, SLOT_COUNT - 1});
    return slots;
}

static bool is_specific(const char *address)
{
    return address[0] != '-' && strchr(address, '*') == NULL && strcmp(address, "0.0.0.0") != 0 &&
           strcmp(address, "::") != 0;
}

static bool is_loopback(const char *address)
{
    return strncmp(address, "127.", 4) == 0 || strcmp(address, "::1") == 0 ||
           strcasecmp(address, "localhost") == 0;
}

static const char *own_host(const struct config *config)
{
    const char *loopback = "";
    if (config->replica_announce_ip[0] != '\0')
        return config->replica_announce_ip;
    for (size_t i = 0; i < config->bind.count; i++) {
        const char *address = config->bind.items[i];
        if (!is_specific(address) && address[0] != '-')
            return "";
        if (is_specific(address) && !is_loopback(address))
            return address;
        if (is_specific(address) && loopback[0] == '\0')
            loopback = address;
    }
    return loopback;
}

static void read_settings(struct engine *engine)
{
    const struct config *config = engine->config;
    struct membership *membership = engine->membership;
    membership->settings = (struct membership_settings){
        .shard = config->shard,
        .host = membership->name[0] == '\0' ? own_host(config) : "",
        .failover_after_us = config->failover_after_ms * US_PER_MS,
        .wait_us = sync_duration_us(config->replica_wait_ms, US_PER_MS),
        .priority = config->replica_priority,
        .min_replicas =
            config->min_replicas_max_lag_seconds > 0 ? (size_t)config->min_replicas_to_write : 0,
        .disk_has_failed = engine->state.disk_has_failed,
        .is_leaving = engine->shutdown.in_progress,
    };
}

/* The settings point into the configuration. */
static bool on_config_set(void *context, struct buffer *error)
{
    struct engine *engine = context;
    (void)error;
    if (engine->membership != NULL)
        read_settings(engine);
    return true;
}

/* The others would go on looking for it under its name. */
static bool keep_name(void *context, struct buffer *error)
{
    const struct engine *engine = context;
    const struct membership *membership = engine->membership;
    const char *host = engine->config->replica_announce_ip;
    if (membership == NULL || membership->name[0] == '\0' ||
        (engine->sync.replication.settings.announced_port == membership->address.port &&
         (host[0] == '\0' || strcmp(host, membership->address.host) == 0)))
        return true;
    buffer_printf(error, "the coordinator knows this node as %s; restart it to change its address",
                  membership->name);
    return false;
}

static void create(struct engine *engine, bool is_starting)
{
    struct membership_host host = {engine, &engine->host.coordinator, abandon_writes,
                                   slots_of_data};
    engine->membership = memory_allocate(sizeof *engine->membership);
    membership_init(engine->membership, &engine->sync.replication, &engine->directory, host,
                    is_starting);
    read_settings(engine);
}

void coordination_init(struct engine *engine)
{
    config_listen(engine->config, "*", on_config_set, engine);
    config_listen(engine->config, "port tls-port tls-replication replica-announce-*", keep_name,
                  engine);
    if (config_is_coordinated(engine->config))
        create(engine, true);
}

void coordination_free(struct engine *engine)
{
    if (engine->membership != NULL)
        membership_free(engine->membership);
    free(engine->membership);
    directory_free(&engine->directory);
    buffer_free(&engine->coordination.logged_trouble);
}

static void log_trouble(struct engine *engine)
{
    struct coordination *coordination = &engine->coordination;
    if (engine->state.now_us < coordination->look_at_us)
        return;
    coordination->look_at_us = engine->state.now_us + TROUBLE_PERIOD_US;
    struct buffer trouble = {0};
    membership_describe_trouble(engine->membership, &trouble);
    if (trouble.len > 0 &&
        !slice_equal(buffer_slice(&trouble), buffer_slice(&coordination->logged_trouble)))
        log_warning(engine->log, "%.*s", SLICE_FORMAT(buffer_slice(&trouble)));
    buffer_free(&coordination->logged_trouble);
    coordination->logged_trouble = trouble;
}

static __attribute__((noinline)) void tick(struct engine *engine)
{
    const struct coordinator *coordinator = &engine->host.coordinator;
    struct coordination *coordination = &engine->coordination;
    if (engine->membership == NULL)
        create(engine, false);
    read_settings(engine);
    if (coordination->listener.context == NULL && coordinator->start != NULL) {
        coordination->listener =
            (struct coordinator_listener){engine, on_snapshot, on_changes, on_outcome, on_trouble};
        coordinator->start(coordinator->context, &coordination->listener);
    }
    if (!engine->shutdown.in_progress)
        coordination->leaving_since_us = engine->state.now_us;
    engine->membership->wake_at_us = NEVER;
    if (!engine->sync.loading)
        membership_tick(engine->membership);
    if (!LIST_EMPTY(&coordination->orders))
        orders_review(engine);
    log_trouble(engine);
}

void coordination_tick(struct engine *engine)
{
    if (config_is_coordinated(engine->config))
        tick(engine);
}

int64_t coordination_wake_at_us(const struct engine *engine)
{
    return engine->membership != NULL ? engine->membership->wake_at_us : NEVER;
}

/* A former primary hands back the forwarded commands that it was holding. */
static bool has_sessions_to_return(const struct engine *engine)
{
    const struct link *link;
    TAILQ_FOREACH (link, &engine->sync.replication.links, in_replication) {
        if (link->owner != NULL && link_is_from_member(link) && engine->state.is_replica &&
            engine->clients.session_count > 0)
            return true;
    }
    return false;
}

bool coordination_has_left(struct engine *engine)
{
    if (engine->membership == NULL || engine->sync.loading)
        return true;
    return (membership_has_left(engine->membership) && !has_sessions_to_return(engine)) ||
           replication_is_due(&engine->sync.replication,
                              engine->coordination.leaving_since_us + LEAVING_US);
}
