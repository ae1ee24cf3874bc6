/* How many replicas there are, and how far they have come. */
#include "replication/internal.h"

size_t replication_count_replicas(const struct replication *replication)
{
    size_t count = 0;
    const struct link *link;
    TAILQ_FOREACH (link, &replication->links, in_replication)
        count += link_is_replica(link) && !link->donating;
    return count;
}

size_t replication_count_lapse_replicas(const struct replication *replication)
{
    size_t count = 0;
    const struct link *link;
    TAILQ_FOREACH (link, &replication->links, in_replication)
        count += link_is_lapse_replica(link) && !link->donating;
    return count;
}

size_t replication_count_acked(const struct replication *replication, uint64_t offset)
{
    size_t count = 0;
    const struct link *link;
    TAILQ_FOREACH (link, &replication->links, in_replication)
        count += link_is_online(link) && link->ack.offset >= offset;
    return count;
}

size_t replication_count_synced(const struct replication *replication, uint64_t offset)
{
    size_t count = 0;
    const struct link *link;
    TAILQ_FOREACH (link, &replication->links, in_replication)
        count += link_is_online(link) && link->ack.synced_mark > offset;
    return count;
}

size_t replication_count_heard(const struct replication *replication, int64_t silence_us)
{
    size_t count = 0;
    const struct link *link;
    TAILQ_FOREACH (link, &replication->links, in_replication)
        count +=
            link_is_online(link) && monotonic_us(replication) - link->acked_at_us <= silence_us;
    return count;
}

uint64_t replication_acked_offset(const struct replication *replication, size_t replicas)
{
    uint64_t best = 0;
    const struct link *link;
    TAILQ_FOREACH (link, &replication->links, in_replication) {
        if (link_is_online(link) && link->ack.offset > best &&
            replication_count_acked(replication, link->ack.offset) >= replicas)
            best = link->ack.offset;
    }
    return best;
}

int64_t replication_replica_lag_us(const struct link *link)
{
    if (!link_is_online(link) || link->ack.lag_us == LAG_UNKNOWN)
        return LAG_UNKNOWN;
    return link->ack.lag_us + monotonic_us(link->replication) - link->acked_at_us;
}
