#include "node/sync/sync.h"

#include "node/config/renames.h"
#include "node/sync/host.h"

/* Longer settings mean "never", and must not overflow a sum. */
#define DURATION_MAX_US (INT64_C(1) << 58)

int64_t sync_duration_us(int64_t count, int64_t unit_us)
{
    return count < DURATION_MAX_US / unit_us ? count * unit_us : DURATION_MAX_US;
}

static int announced_port(const struct config *config)
{
    if (config->replica_announce_port != 0)
        return config->replica_announce_port;
    return config->tls_replication && config->tls_port != 0 ? config->tls_port : config->port;
}

static void warn_of_teaching_mode(struct sync *sync)
{
    enum replica_expiry mode = sync->config->replica_expiry;
    if (mode != sync->logged_mode && mode != REPLICA_EXPIRY_PRIMARY_CLOCK)
        log_warning(sync->log,
                    "replica-expiry is set to a teaching mode that models Redis: as a replica, "
                    "this node breaks its promises on purpose and may serve expired keys");
    sync->logged_mode = mode;
}

static bool read_settings(void *context, struct buffer *error)
{
    (void)error;
    struct sync *sync = context;
    const struct config *config = sync->config;
    const struct output_limit *limit = &config->output_limits[OUTPUT_REPLICA];
    sync->replication.settings = (struct replication_settings){
        .user = config->masteruser,
        .password = config->masterauth,
        .auth_command = config_name_in_use(config, "AUTH"),
        .sync_command = config_name_in_use(config, "LAPSE.SYNC"),
        .announced_host = config->replica_announce_ip,
        .announced_port = announced_port(config),
        .database_count = sync->store->database_count,
        .backlog_bytes = config->repl_backlog_size,
        .hard_limit_bytes = limit->hard_bytes,
        .soft_limit_bytes = limit->soft_bytes,
        .soft_limit_us = sync_duration_us(limit->soft_seconds, US_PER_SECOND),
        .timeout_us = config->repl_timeout_seconds * US_PER_SECOND,
        .max_lag_us = sync_duration_us(config->replica_max_lag_ms, US_PER_MS),
        .recover = config->recover_from_replicas,
        .keeps_files = config->save.count > 0 || config->appendonly,
        .own_clock = config->replica_expiry != REPLICA_EXPIRY_PRIMARY_CLOCK,
    };
    sync->replication.upstream.dial_at_us = 0; /* what was refused may succeed now */
    warn_of_teaching_mode(sync);
    return true;
}

static void note_flush_all(struct sync *sync)
{
    if (sync->config->save.count == 0)
        return;
    sync->last_flush_offset = sync->replication.log.end + 1;
    if (sync->first_flush_offset == 0)
        sync->first_flush_offset = sync->last_flush_offset;
}

static void record(void *context, const struct change *change)
{
    struct sync *sync = context;
    struct replication *replication = &sync->replication;
    if (sync->loading)
        return;
    if (change->kind == CHANGE_FLUSH && change->detail != 0)
        note_flush_all(sync);
    if (replication_leads(replication))
        replication_record(replication, change);
}

void sync_init(struct sync *sync, struct store *store, struct config *config, const struct log *log,
               struct sync_listener listener, struct instant now, uint64_t seed)
{
    *sync = (struct sync){
        .store = store,
        .config = config,
        .log = log,
        .listener = listener,
        .observer = {.on_change = record, .context = sync},
    };
    replication_init(&sync->replication, &sync_host, sync, now, seed);
    store_observe(store, &sync->observer);
    store->is_logged = &sync->replication.logging;
    served_init(&sync->served, store);
    config_listen(config, "*", read_settings, sync);
    read_settings(sync, NULL);
    if (config->replicaof.host[0] != '\0') {
        struct address primary;
        address_set(&primary, slice_of(config->replicaof.host), config->replicaof.port);
        replication_follow(&sync->replication, &primary);
    }
}

void sync_free(struct sync *sync)
{
    replication_free(&sync->replication);
    store_unobserve(sync->store, &sync->observer);
    sync->store->is_logged = NULL;
    served_free(&sync->served);
}

int64_t sync_now_us(const struct sync *sync)
{
    const struct cluster_clock *clock = &sync->replication.clock;
    return sync->replication.replica && sync->replication.settings.own_clock
               ? clock->read.wall_us - clock->date_offset_ms * US_PER_MS
               : clock->now_us;
}

size_t sync_good_replica_count(const struct sync *sync)
{
    return replication_count_heard(&sync->replication,
                                   sync->config->min_replicas_max_lag_seconds * US_PER_SECOND);
}

void sync_tick(struct sync *sync)
{
    if (sync->loading) {
        sync->replication.wake_at_us = NEVER;
        return;
    }
    replication_tick(&sync->replication);
    served_tick(&sync->served, &sync->replication);
}
