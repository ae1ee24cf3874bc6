#include "node/engine/state/access.h"

#include <inttypes.h>

static bool is_too_stale(const struct sync *sync)
{
    if (sync->config->replica_max_lag_ms == 0)
        return false;
    int64_t lag_us = clock_lag_us(&sync->replication.clock);
    return lag_us == LAG_UNKNOWN || lag_us > sync->replication.settings.max_lag_us;
}

static enum access access_to_read_fresh(const struct sync *sync)
{
    const struct replication *replication = &sync->replication;
    if (!replication->whole)
        return ACCESS_NO_WHOLE_COPY;
    if (replication_follows_primary(replication) && !replication->upstream.takes_questions)
        return ACCESS_CANNOT_BE_FRESH;
    int64_t lag_us = clock_lag_us(&replication->clock);
    if (lag_us == LAG_UNKNOWN)
        return ACCESS_PRIMARY_IS_SILENT;
    /* A failover must show as a pause, and the answer makes the read fresh anyway. */
    if (is_too_stale(sync))
        return replication->leases.is_on ? ACCESS_PRIMARY_IS_SILENT : ACCESS_TOO_STALE;
    /* The lag of an idle link is a round trip, and the time since the last heartbeat. */
    return (lag_us - HEARTBEAT_US) / US_PER_MS > sync->config->replica_wait_ms
               ? ACCESS_PRIMARY_IS_SILENT
               : ACCESS_GRANTED;
}

static enum access access_without_lease(const struct replication *replication)
{
    return replication->leases.has_given_up ? ACCESS_NO_LEASE : ACCESS_HELD;
}

enum access access_to_read(const struct sync *sync)
{
    const struct replication *replication = &sync->replication;
    if (replication_lacks_lease(replication))
        return access_without_lease(replication);
    if (!replication->replica && (replication_is_recovering(replication) || !replication->whole))
        return ACCESS_RECOVERING;
    /* It may lack what a replica has, or have the wrong time. */
    if (!replication->replica)
        return replication->recovery.waiting ? ACCESS_HELD : ACCESS_GRANTED;
    if (sync->config->replica_reads == REPLICA_READS_FRESH)
        return access_to_read_fresh(sync);
    if (!sync->config->replica_serve_stale_data &&
        !replication_upstream_is(replication, LINK_FOLLOWING))
        return replication->handover.state == HANDOVER_ASKING ? ACCESS_HELD : ACCESS_LINK_DOWN;
    if (!replication->whole)
        return ACCESS_NO_WHOLE_COPY;
    return is_too_stale(sync) ? ACCESS_TOO_STALE : ACCESS_GRANTED;
}

static bool lacks_replicas(const struct sync *sync)
{
    const struct config *config = sync->config;
    if (config->sync_replicas > 0 &&
        replication_count_acked(&sync->replication, 0) < (size_t)config->sync_replicas)
        return true;
    if (sync->replication.leases.is_on)
        return sync->replication.leases.lacks_replicas;
    if (config->min_replicas_to_write == 0 || config->min_replicas_max_lag_seconds == 0)
        return false;
    return sync_good_replica_count(sync) < (size_t)config->min_replicas_to_write;
}

enum access access_to_write(const struct sync *sync)
{
    if (replication_lacks_lease(&sync->replication))
        return access_without_lease(&sync->replication);
    if (replication_delays_writes(&sync->replication) || sync->replication.leases.awaits_replicas)
        return ACCESS_HELD;
    if (sync->replication.replica)
        return ACCESS_READ_ONLY;
    return lacks_replicas(sync) ? ACCESS_TOO_FEW_REPLICAS : ACCESS_GRANTED;
}

void access_reply_refusal(enum access access, const struct sync *sync, struct reply *reply)
{
    static const char *const ERRORS[] = {
        [ACCESS_RECOVERING] = ERR_RECOVERING,
        [ACCESS_NO_WHOLE_COPY] = ERR_NO_WHOLE_COPY,
        [ACCESS_LINK_DOWN] =
            "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'.",
        [ACCESS_TOO_STALE] = "MASTERDOWN This replica has not heard from its primary, so its lag "
                             "is unknown and replica-max-lag-ms cannot be kept",
        [ACCESS_CANNOT_BE_FRESH] = "MASTERDOWN replica-reads is fresh, but this replica gets its "
                                   "data from Redis or an older lapse, which cannot confirm a read",
        [ACCESS_PRIMARY_IS_SILENT] = "MASTERDOWN replica-reads is fresh, and this replica has no "
                                     "news of its primary from within replica-wait-ms",
        [ACCESS_READ_ONLY] = "READONLY You can't write against a read only replica.",
        [ACCESS_TOO_FEW_REPLICAS] = "NOREPLICAS Not enough good replicas to write.",
        [ACCESS_NO_LEASE] = "MASTERDOWN This primary has had no lease from an in-sync replica for "
                            "replica-wait-ms, and may have been replaced",
    };
    int64_t lag_us = clock_lag_us(&sync->replication.clock);
    if (access != ACCESS_TOO_STALE || lag_us == LAG_UNKNOWN)
        reply_error(reply, ERRORS[access]);
    else
        reply_errorf(reply,
                     "MASTERDOWN This replica may be %" PRId64 " ms behind its primary, and "
                     "replica-max-lag-ms is %" PRId64,
                     (lag_us + US_PER_MS - 1) / US_PER_MS, sync->config->replica_max_lag_ms);
}
