/* The links from replicas, on a primary or in the middle of a chain. */
#include "replication/internal.h"

#include "replication/foreign_replica.h"

#include <inttypes.h>
#include <sys/param.h>

#define FASTEST_HEARTBEAT_US US_PER_MS

static bool lineage_has(const struct lineage *lineage, uint64_t id)
{
    for (size_t i = 0; i < lineage->count; i++) {
        if (lineage->ids[i] == id)
            return true;
    }
    return false;
}

void primary_refuse(struct link *link, bool transient, const char *reason)
{
    link->state = LINK_REFUSED;
    link_send(link, &(struct frame){FRAME_REFUSAL, .refusal = {slice_of(reason), transient}});
}

/* NULL if the replica can go on from where it is. */
static const char *reason_for_full_copy(const struct link *link)
{
    const struct replication *replication = link->replication;
    struct position position = hello_position(&link->hello);
    if (position.term_id == 0)
        return "it has no data";
    enum history_verdict verdict = history_judge(&replication->history, position);
    if (verdict == HISTORY_UNKNOWN)
        return "its data has another history";
    if (verdict == HISTORY_LOST || position.offset > replication->log.end)
        return "it has writes that this node lacks";
    if (position.offset < replication->log.start)
        return "it is further behind than repl-backlog-size";
    return NULL;
}

/* The time for which the link was held here is no part of the round trip. */
static int64_t asked_us(const struct link *link)
{
    int64_t held_us = monotonic_us(link->replication) - link->hello_at_us;
    int64_t drift_us = clock_with_drift(held_us) - held_us;
    return (int64_t)((uint64_t)link->hello.asked_us + (uint64_t)(held_us - drift_us));
}

static void send_welcome(struct link *link, bool full, uint64_t offset)
{
    struct replication *replication = link->replication;
    struct frame frame = {.type = FRAME_WELCOME};
    frame.welcome = (struct welcome){
        .history = replication->history,
        .full = full,
        .offset = offset,
        .clock = {asked_us(link), clock_answer(&replication->clock)},
        .term_age_us = clock_with_drift(monotonic_us(replication) - replication->term_began_at_us),
    };
    frame.welcome.takes_questions = !replication->replica || replication->upstream.takes_questions;
    frame.welcome.knows_time = replication->clock.is_sampled;
    if (link->donating && !frame.welcome.knows_time)
        frame.welcome.file_clock = clock_for_file(&replication->clock);
    if (replication->replica)
        frame.welcome.sources = replica_hello(replication).hello.sources;
    if (replication->replica && !link->donating)
        frame.welcome.upstream = replication->upstream.lineage;
    frame.welcome.upstream.ids[frame.welcome.upstream.count++] = replication->node_id;
    link_send(link, &frame);
}

static void send_mark(struct link *link, enum frame_type type)
{
    struct replication *replication = link->replication;
    struct frame frame;
    frame.type = type;
    frame.mark = (struct mark){replication->log.end, .stamp = clock_stamp(&replication->clock)};
    if (link_is_from_member(link)) {
        frame.mark.asked_us = monotonic_us(replication);
        frame.mark.serves = !replication_lacks_lease(replication);
    }
    link_send(link, &frame);
    link->marked_offset = replication->log.end;
}

void primary_serve(struct link *link)
{
    struct replication *replication = link->replication;
    replication_seal(replication);
    const char *reason = reason_for_full_copy(link);
    bool full = reason != NULL;
    uint64_t offset = full ? replication->log.end : link->hello.offset;
    send_welcome(link, full, offset);
    replication->logging = replication->member = true;
    feed_attach(&link->output, &replication->log, offset);
    link->state = full ? LINK_COPYING : LINK_FEEDING;
    link->ack = (struct ack){full ? 0 : offset, !full, LAG_UNKNOWN, .heartbeat_us = HEARTBEAT_US};
    link->acked_at_us = link->send_at_us = monotonic_us(replication);
    if (full) {
        link->copy = replication->host->copy_open(replication->context, &link->output);
        replication->stats.full_syncs++;
        replication->stats.partial_syncs_refused += link->hello.history.count > 0;
        replication_log(replication, false, "Full sync to %s:%d: %s", ADDRESS_FORMAT(link->address),
                        reason);
    } else {
        /* A replica that has restarted serves no read until it knows its lag. */
        send_mark(link, FRAME_HEARTBEAT);
        replication->stats.partial_syncs++;
        replication_log(replication, false, "Partial resync to %s:%d: %" PRIu64 " bytes to send",
                        ADDRESS_FORMAT(link->address), replication->log.end - offset);
    }
}

struct link *primary_find_stream(const struct replication *replication, uint64_t node_id)
{
    struct link *link;
    TAILQ_FOREACH (link, &replication->links, in_replication) {
        if (link->hello.node_id == node_id && !link->donating &&
            (link_is_lapse_replica(link) || link->state == LINK_HELD))
            return link;
    }
    return NULL;
}

/* A full copy would take such a replica back in time, and with it writes that it acknowledged. */
static bool is_further_on_the_same_stream(const struct link *link)
{
    const struct replication *replication = link->replication;
    struct position position = hello_position(&link->hello);
    return position.offset > replication->log.end &&
           history_judge(&replication->history, position) == HISTORY_HOLDS;
}

void primary_admit(struct link *link)
{
    struct replication *replication = link->replication;
    const struct hello *hello = &link->hello;
    if (hello->node_id == replication->node_id) {
        primary_refuse(link, false, "a node cannot be a replica of itself");
        return;
    }
    /* A replica that comes back may have left a link here that has not timed out yet. */
    struct link *earlier = primary_find_stream(replication, hello->node_id);
    if (earlier != NULL && earlier->hello.asked_us > hello->asked_us) {
        primary_refuse(link, true, "it has had a later Hello from this node");
        return;
    }
    if (earlier != NULL && earlier != link)
        link_drop(earlier, "it has connected again");
    if (leases_keep_out(link))
        return;
    const char *not_taken = hello->take_over ? handover_take_over(replication, hello) : NULL;
    const struct lineage *lineage = &replication->upstream.lineage;
    bool follows = replication_follows_primary(replication);
    if (not_taken != NULL)
        primary_refuse(link, false, not_taken);
    else if (replication->replica && lineage_has(lineage, hello->node_id))
        primary_refuse(link, true, "it is itself a replica of this node, which makes a cycle");
    else if (follows && lineage->count == FRAME_UPSTREAM_MAX)
        primary_refuse(link, false, "the chain of replicas would be too long");
    else if (follows && is_further_on_the_same_stream(link))
        primary_refuse(link, true, "it is a replica that has not come as far as this node yet");
    else if (recovery_holds(link))
        link->state = LINK_HELD;
    else if (replication->replica && !follows)
        primary_refuse(link, true, "it is a replica whose link to its own primary is down");
    else if (leases_would_lose_data(link))
        primary_refuse(link, false,
                       "this node has data that was never the shard's, and keeps it. Promote it "
                       "under the coordinator to "
                       "make that the shard's data, or start it without its files");
    else
        primary_serve(link);
}

struct link *replication_accept(struct replication *replication, const struct hello *hello,
                                bool for_clock, struct slice peer_host)
{
    struct address address;
    address_set(&address, hello->host[0] != '\0' ? slice_of(hello->host) : peer_host, hello->port);
    struct link *link = link_create(replication, LINK_ANSWERING, &address);
    link->hello = *hello;
    link->hello_at_us = monotonic_us(replication);
    if (for_clock)
        recovery_expect(link);
    else
        primary_admit(link);
    return link;
}

struct link *replication_accept_foreign(struct replication *replication,
                                        struct foreign_replica *replica,
                                        const struct address *address)
{
    struct link *link = link_create(replication, LINK_COPYING, address);
    link->is_foreign = true;
    link->foreign_replica = replica;
    link->ack.lag_us = LAG_UNKNOWN;
    link->acked_at_us = monotonic_us(replication);
    return link;
}

void primary_drop_replicas(struct replication *replication, const char *reason)
{
    struct link *link;
    TAILQ_FOREACH (link, &replication->links, in_replication) {
        if (link_is_replica(link))
            link_drop(link, "%s", reason);
    }
}

/* Receiving */

static bool receive_ack(struct link *link, const struct ack *ack)
{
    struct replication *replication = link->replication;
    if (ack->whole && (link->state == LINK_COPYING || ack->offset > link->output.offset))
        return false;
    /* Sent while the Welcome to a partial resync was on its way. */
    if (!ack->whole && link->ack.whole)
        return true;
    if (ack->whole && !link->ack.whole)
        replication_log(replication, false, "Full sync to %s:%d is done",
                        ADDRESS_FORMAT(link->address));
    if (ack->heartbeat_us < link->ack.heartbeat_us)
        link->send_at_us = monotonic_us(replication);
    link->ack = *ack;
    link->has_acked = true;
    link->acked_at_us = monotonic_us(replication);
    return true;
}

bool primary_receive(struct link *link, const struct unit *unit)
{
    struct replication *replication = link->replication;
    const struct frame *frame = &unit->frame;
    if (link->state == LINK_ANSWERING && frame->type == FRAME_PROBE) {
        probe_answer(link, frame->probe);
        return true;
    }
    if (frame->type == FRAME_PROBE && link->time_asked_at_us != 0) {
        recovery_take_time(link, frame->probe);
        return true;
    }
    if (!link_is_replica(link))
        return frame->type == FRAME_ACK;
    switch (frame->type) {
    case FRAME_ACK:
        return receive_ack(link, &frame->ack);
    case FRAME_QUESTION:
        questions_receive(link, frame->question.number);
        return true;
    case FRAME_STEP_DOWN:
        handover_step_down_requested(link, frame->mark.stamp);
        return true;
    case FRAME_SERVED:
        if (!replication->replica)
            return replication->host->served(replication->context, &frame->changes);
        replication_send_served(replication, &frame->changes.batch);
        return true;
    default:
        return false;
    }
}

/* Sending */

/* The next chunk is made only when the last has left, so the copy goes at the replica's pace and
 * the live stream never queues up behind it. */
static bool copy_can_go_on(const struct link *link)
{
    return link->state == LINK_COPYING && feed_own_bytes(&link->output) == 0;
}

static void continue_copy(struct link *link)
{
    const struct replication_host *host = link->replication->host;
    if (!host->copy_step(link->copy)) {
        if (copy_can_go_on(link))
            link->replication->wake_at_us = monotonic_us(link->replication);
        return;
    }
    host->copy_close(link->copy);
    link->copy = NULL;
    link->state = LINK_FEEDING;
    send_mark(link, FRAME_COPY_END);
    link->send_at_us = monotonic_us(link->replication);
}

static void send_heartbeat_if_due(struct link *link)
{
    struct replication *replication = link->replication;
    bool wanted = replication->acks_wanted && link->state == LINK_FEEDING &&
                  link->marked_offset != replication->log.end;
    if (!wanted && !replication_is_due(replication, link->send_at_us))
        return;
    if (wanted || feed_own_bytes(&link->output) == 0)
        send_mark(link, FRAME_HEARTBEAT);
    int64_t period_us = link->state == LINK_FEEDING ? link->ack.heartbeat_us : HEARTBEAT_US;
    period_us = MIN(period_us, replication_heartbeat_us(replication));
    period_us = period_us < FASTEST_HEARTBEAT_US ? FASTEST_HEARTBEAT_US : period_us;
    link->send_at_us = monotonic_us(replication) + period_us;
    replication_is_due(replication, link->send_at_us);
}

void primary_hasten_heartbeats(struct replication *replication)
{
    struct link *link;
    TAILQ_FOREACH (link, &replication->links, in_replication) {
        if (link->state == LINK_FEEDING)
            link->send_at_us = monotonic_us(replication);
    }
}

/* What the backlog holds anyway costs nothing, so no limit is lower than that. */
static bool exceeds(const struct link *link, size_t queued, size_t limit_bytes)
{
    return limit_bytes > 0 && queued > limit_bytes &&
           queued > link->replication->settings.backlog_bytes;
}

static bool is_too_slow(struct link *link, size_t queued)
{
    struct replication *replication = link->replication;
    const struct replication_settings *settings = &replication->settings;
    if (exceeds(link, queued, settings->hard_limit_bytes))
        return true;
    /* Starting a copy again would not bring the replica any closer. */
    if (!link->ack.whole || !exceeds(link, queued, settings->soft_limit_bytes)) {
        link->over_soft_limit_at_us = NEVER;
        return false;
    }
    if (link->over_soft_limit_at_us == NEVER)
        link->over_soft_limit_at_us = monotonic_us(replication);
    return replication_is_due(replication, link->over_soft_limit_at_us + settings->soft_limit_us);
}

bool link_drop_if_behind(struct link *link, size_t queued_bytes)
{
    if (!is_too_slow(link, queued_bytes))
        return false;
    link->replication->stats.output_limit_drops++;
    link_drop(link, "it is %zu bytes behind, beyond client-output-buffer-limit", queued_bytes);
    return true;
}

bool primary_drop_if_slow(struct link *link)
{
    return link_is_lapse_replica(link) && link_drop_if_behind(link, feed_log_bytes(&link->output));
}

void primary_tick_link(struct link *link)
{
    if (link->state == LINK_REFUSED && feed_is_empty(&link->output))
        link_close(link);
    /* It may have lost power, and is then back sooner than this connection says so. */
    else if (link->donating && link_has_stalled(link))
        link_drop(link, "it has gone silent");
    else if (!primary_drop_if_slow(link) && copy_can_go_on(link))
        continue_copy(link);
    if (link->state == LINK_FEEDING || link->state == LINK_HELD)
        send_heartbeat_if_due(link);
}
