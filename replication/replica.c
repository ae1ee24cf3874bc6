/* Keeps a replica's two links to its primary up, and sends on them. */
#include "replication/internal.h"
#include "replication/relay.h"

#include <stdio.h>
#include <sys/param.h>
#include <xxhash.h>

/* Short enough to reach a restarted primary before it takes writes. */
#define RETRY_US (50 * US_PER_MS)
#define RETRY_AFTER_REFUSAL_US US_PER_SECOND
#define PROBE_US (200 * US_PER_MS)

void replica_describe_sources(const struct replication *replication, const struct lineage *sources,
                              struct hello *hello)
{
    const struct upstream *upstream = &replication->upstream;
    uint64_t here = address_hash(&upstream->address);
    size_t count = sources->count;
    while (count > 0 && sources->ids[count - 1] != here)
        count--;
    hello->sources = *sources;
    hello->followed_elsewhere = count == 0 && sources->count > 0;
    /* Data that came from there by way of other replicas came from there. */
    if (count > 0)
        hello->sources.count = count;
    /* Whoever points a replica at another primary wants that one's data. */
    hello->returning = sources->count > 0 && !(hello->followed_elsewhere && upstream->is_given);
}

struct frame replica_hello(const struct replication *replication)
{
    const struct replication_settings *settings = &replication->settings;
    const struct lineage *lineage = &replication->upstream.lineage;
    struct frame frame = {.type = FRAME_HELLO};
    frame.hello = (struct hello){
        .node_id = replication->node_id,
        .port = settings->announced_port,
        .asked_us = monotonic_us(replication),
        .followed_id = lineage->count > 0 ? lineage->ids[lineage->count - 1] : 0,
        .knows_time = replication->clock.is_sampled,
        .take_over = replication->handover.state == HANDOVER_ASKING,
        .force = replication->handover.force,
    };
    if (replication->whole) {
        frame.hello.history = replication->history;
        frame.hello.offset = replication_offset(replication);
        replica_describe_sources(replication, &replication->sources, &frame.hello);
        frame.hello.followed_ago_us =
            MAX(monotonic_us(replication) - replication->followed_at_us, 0);
    }
    struct slice host = slice_of(settings->announced_host);
    if (frame_host_is_valid(host))
        slice_copy_to(frame.hello.host, host);
    leases_describe(replication, &frame.hello);
    return frame;
}

/* Losing links */

/* Retries are frequent, so the same complaint is logged once. */
static void complain(struct link *link, const char *reason)
{
    struct replication *replication = link->replication;
    uint64_t complaint = XXH3_64bits(reason, strlen(reason));
    if (complaint == replication->upstream.last_complaint)
        return;
    replication->upstream.last_complaint = complaint;
    const char *what = link->state == LINK_FOLLOWING ? "Lost the link to"
                       : link->state == LINK_LOADING ? "Gave up the full sync from"
                                                     : "Cannot sync from";
    replication_log(replication, true, "%s %s:%d: %s", what, ADDRESS_FORMAT(link->address), reason);
}

void replica_link_lost(struct link *link, const char *reason)
{
    struct replication *replication = link->replication;
    struct upstream *upstream = &replication->upstream;
    int64_t now_us = monotonic_us(replication);
    if (link == upstream->probe) {
        upstream->probe = NULL;
        upstream->dial_probe_at_us = now_us + (link->is_foreign ? PROBE_US : RETRY_US);
        return;
    }
    upstream->stream = NULL;
    replication->questions.asked = replication->questions.answered = 0;
    upstream->dial_at_us = now_us + RETRY_US;
    if (upstream->probe != NULL)
        link_close(upstream->probe);
    if (link->is_foreign)
        replication->foreign->lost(replication->foreign);
    if (replication->incoming.state == INCOMING_ARRIVING)
        incoming_abandon(replication);
    if (link->state == LINK_FOLLOWING)
        upstream->down_since_us = now_us;
    /* A link that had lasted is tried again at once; one that keeps breaking is not. */
    if (link->state == LINK_FOLLOWING && now_us - upstream->up_since_us > RETRY_US)
        upstream->dial_at_us = now_us;
    if (reason == NULL)
        return;
    complain(link, reason);
    if (replication->handover.state == HANDOVER_ASKING)
        handover_attempt_failed(replication, link->hello_sent);
}

void replica_disconnect(struct replication *replication)
{
    if (replication->upstream.stream != NULL)
        link_close(replication->upstream.stream);
    incoming_abandon(replication);
}

void replica_back_off(struct link *link, const char *reason)
{
    struct upstream *upstream = &link->replication->upstream;
    int64_t *dial_at_us =
        link == upstream->probe ? &upstream->dial_probe_at_us : &upstream->dial_at_us;
    if (link == upstream->stream)
        snprintf(upstream->refusal, sizeof upstream->refusal, "%s", reason);
    link_drop(link, "%s", reason);
    *dial_at_us = monotonic_us(link->replication) + RETRY_AFTER_REFUSAL_US;
}

void replica_refused(struct link *link, struct slice reason, bool transient)
{
    char printable[REFUSAL_BYTES_MAX + 1] = {0};
    for (size_t i = 0; i < reason.len && i < REFUSAL_BYTES_MAX; i++)
        printable[i] =
            (char)(reason.data[i] >= ' ' && reason.data[i] <= '~' ? reason.data[i] : '?');
    link->hello_sent = false; /* an answer came, so nothing is in doubt */
    if (transient)
        link_drop(link, "%s", printable);
    else
        replica_back_off(link, printable);
}

/* Sending */

/* Often enough that an idle link stays well within the bound, here and further down the chain. */
static int64_t wanted_heartbeat_us(const struct replication *replication)
{
    int64_t period_us = replication->settings.max_lag_us / 4;
    if (period_us == 0 || period_us > replication_heartbeat_us(replication))
        period_us = replication_heartbeat_us(replication);
    const struct link *link;
    TAILQ_FOREACH (link, &replication->links, in_replication) {
        if (link->state == LINK_FEEDING && link->ack.heartbeat_us < period_us)
            period_us = link->ack.heartbeat_us;
    }
    return period_us;
}

static void send_ack(struct link *link)
{
    const struct replication *replication = link->replication;
    bool whole = link->state == LINK_FOLLOWING;
    struct frame frame;
    frame.type = FRAME_ACK;
    frame.ack = (struct ack){
        .offset = whole ? replication->log.end : 0,
        .whole = whole,
        .lag_us = whole ? clock_lag_us(&replication->clock) : LAG_UNKNOWN,
        .heartbeat_us = wanted_heartbeat_us(replication),
        .synced_mark = replication->synced_mark,
        .grant = link->grant,
        .priority = replication->leases.priority,
        .is_leaving = replication->leases.is_leaving,
    };
    link_send(link, &frame);
}

/* A primary that holds the link sends heartbeats. Without them it may have lost power. */
static bool waits_in_vain(struct link *link)
{
    const struct replication *replication = link->replication;
    return link->state == LINK_ASKING && !link->is_foreign && !replication->recovery.pulling &&
           replication->handover.state == HANDOVER_NONE && link_has_stalled(link);
}

void replica_tick_link(struct link *link)
{
    struct replication *replication = link->replication;
    if (probe_should_dial_afresh(link) || waits_in_vain(link)) {
        link_close(link);
        return;
    }
    if (link->state < LINK_ASKING || !replication_is_due(replication, link->send_at_us))
        return;
    /* What is stuck in the output is not added to; it is looked at again soon. */
    bool stuck = !feed_is_empty(&link->output);
    if (!stuck && link->is_foreign)
        replication->foreign->send(replication->foreign, link);
    else if (!stuck && link->state == LINK_PROBING)
        link_send(link, &(struct frame){FRAME_PROBE, .probe.asked_us = monotonic_us(replication)});
    else if (!stuck && !replication->leases.abstains)
        send_ack(link);
    /* Redis sends no heartbeats, so the probes stand in for them. */
    int64_t period_us = link->is_foreign ? wanted_heartbeat_us(replication) : PROBE_US;
    link->send_at_us = monotonic_us(replication) + (stuck ? 5 * US_PER_MS : period_us);
    replication_is_due(replication, link->send_at_us);
}

void replication_note_synced(struct replication *replication, uint64_t mark)
{
    if (mark != replication->synced_mark && replication_upstream_is(replication, LINK_FOLLOWING))
        replication->upstream.stream->send_at_us = monotonic_us(replication);
    replication->synced_mark = mark;
}

void replication_send_served(struct replication *replication, const struct batch *keys)
{
    struct link *link = replication->upstream.stream;
    if (replication_upstream_is(replication, LINK_FOLLOWING) &&
        feed_own_bytes(&link->output) < 64 << 10)
        link_send(link, &(struct frame){FRAME_SERVED, .changes.batch = *keys});
}

static bool is_donating(const struct replication *replication)
{
    const struct link *link;
    TAILQ_FOREACH (link, &replication->links, in_replication) {
        if (link->donating && link->state != LINK_DROPPED)
            return true;
    }
    return false;
}

void replica_tick(struct replication *replication)
{
    struct upstream *upstream = &replication->upstream;
    if (!replication->replica || replication->recovery.pulling || upstream->address.host[0] == '\0')
        return;
    if (upstream->stream == NULL) {
        if (!is_donating(replication) && replication->incoming.state == INCOMING_NONE &&
            replication_is_due(replication, upstream->dial_at_us))
            upstream->stream = link_create(replication, LINK_DIALING, &upstream->address);
    } else if (upstream->probe == NULL && probe_is_wanted(replication) &&
               replication_is_due(replication, upstream->dial_probe_at_us)) {
        upstream->probe = link_create(replication, LINK_DIALING, &upstream->address);
    }
}
