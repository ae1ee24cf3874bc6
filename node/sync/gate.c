/* Which commands replication lets run. */
#include "node/sync/gate.h"

#include <inttypes.h>
#include <stdio.h>

static bool is_too_stale(const struct sync *sync)
{
    int64_t bound_ms = sync->config->replica_max_lag_ms;
    int64_t lag_us = clock_lag_us(&sync->replication.clock);
    return bound_ms > 0 &&
           (lag_us == LAG_UNKNOWN || lag_us > sync->replication.settings.max_lag_us);
}

static bool refuses_for_lost_link(const struct sync *sync)
{
    return !sync->config->replica_serve_stale_data &&
           !replication_upstream_is(&sync->replication, LINK_FOLLOWING);
}

static bool lacks_replicas(const struct sync *sync)
{
    const struct config *config = sync->config;
    const struct replication *replication = &sync->replication;
    if (config->sync_replicas > 0 &&
        replication_count_acked(replication, 0) < (size_t)config->sync_replicas)
        return true;
    if (config->min_replicas_to_write == 0 || config->min_replicas_max_lag_seconds == 0)
        return false;
    return sync_good_replica_count(sync) < (size_t)config->min_replicas_to_write;
}

size_t sync_good_replica_count(const struct sync *sync)
{
    return replication_count_heard(&sync->replication,
                                   sync->config->min_replicas_max_lag_seconds * US_PER_SECOND);
}

unsigned gate_guarded_access(const struct sync *sync)
{
    const struct replication *replication = &sync->replication;
    if (replication_delays_writes(replication))
        return SYNC_READS | SYNC_WRITES | SYNC_PUBLISHES | SYNC_MAY_WRITE;
    if (!replication->replica)
        return lacks_replicas(sync) ? SYNC_WRITES : 0;
    bool serves = replication->whole && !is_too_stale(sync) && !refuses_for_lost_link(sync);
    return serves ? SYNC_WRITES : SYNC_READS | SYNC_WRITES;
}

static enum sync_verdict refuse(struct sync *sync, const char *error)
{
    snprintf(sync->refusal, sizeof(sync->refusal), "%s", error);
    return SYNC_REFUSE;
}

static enum sync_verdict admit_write(struct sync *sync)
{
    if (replication_delays_writes(&sync->replication))
        return SYNC_WAIT;
    if (sync->replication.replica)
        return refuse(sync, "READONLY You can't write against a read only replica.");
    if (lacks_replicas(sync))
        return refuse(sync, "NOREPLICAS Not enough good replicas to write.");
    return SYNC_RUN;
}

static enum sync_verdict admit_read(struct sync *sync)
{
    const struct replication *replication = &sync->replication;
    if (!replication->replica && (replication_is_recovering(replication) || !replication->whole))
        return refuse(sync, ERR_RECOVERING);
    /* It may lack what a replica has, or have the wrong time. */
    if (!replication->replica)
        return replication->recovery.waiting ? SYNC_WAIT : SYNC_RUN;
    if (refuses_for_lost_link(sync) && replication->handover.state == HANDOVER_ASKING)
        return SYNC_WAIT;
    if (refuses_for_lost_link(sync))
        return refuse(sync, "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is "
                            "set to 'no'.");
    if (!replication->whole)
        return refuse(sync, ERR_NO_WHOLE_COPY);
    if (!is_too_stale(sync))
        return SYNC_RUN;
    int64_t lag_us = clock_lag_us(&replication->clock);
    if (lag_us == LAG_UNKNOWN)
        return refuse(sync, "MASTERDOWN This replica has not heard from its primary, so its lag is "
                            "unknown and replica-max-lag-ms cannot be kept");
    snprintf(sync->refusal, sizeof(sync->refusal),
             "MASTERDOWN This replica may be %" PRId64 " ms behind its primary, and "
             "replica-max-lag-ms is %" PRId64,
             (lag_us + US_PER_MS - 1) / US_PER_MS, sync->config->replica_max_lag_ms);
    return SYNC_REFUSE;
}

enum sync_verdict sync_admit_guarded(struct sync *sync, unsigned access)
{
    if (access & SYNC_WRITES)
        return admit_write(sync);
    if ((access & SYNC_MAY_WRITE) && replication_delays_writes(&sync->replication))
        return SYNC_WAIT;
    /* A message would move the offset that the target is catching up with. */
    if ((access & SYNC_PUBLISHES) && sync->replication.handover.state == HANDOVER_DRAINING)
        return SYNC_WAIT;
    return access & SYNC_READS ? admit_read(sync) : SYNC_RUN;
}
