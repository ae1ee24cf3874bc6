/* A planned change of primary. The primary pauses writes until the target has them all, steps down,
 * and only then asks the target to take over, so there are never two primaries. */
#include "replication/internal.h"

#include <sys/param.h>

/* When Sentinel promotes a replica: how long the primary drains, how long the replica waits for it,
 * and how long a delayed request stays valid. */
#define SENTINEL_DRAIN_US US_PER_SECOND
#define SENTINEL_WAIT_US (1500 * US_PER_MS)
/* Both are counted afresh while the replica makes progress, but Sentinel gives a promotion up after
 * some seconds. */
#define SENTINEL_EXTENSION_US (3 * US_PER_SECOND)
#define REQUEST_LIFE_US (5 * US_PER_SECOND)

/* The matching replica that has acknowledged the most. */
static struct link *find_target(const struct replication *replication, const struct address *target)
{
    struct link *best = NULL;
    struct link *link;
    TAILQ_FOREACH (link, &replication->links, in_replication) {
        if (!link_is_lapse_replica(link) ||
            (target->port != 0 && !address_equal(&link->address, target)))
            continue;
        if (best == NULL || !link_is_online(best) || link->ack.offset > best->ack.offset)
            best = link;
    }
    return best;
}

static void start_draining(struct replication *replication, struct handover handover)
{
    handover.state = HANDOVER_DRAINING;
    replication->handover = handover;
    recovery_cancel(replication);
    replication_notify(replication, REPLICATION_ROLE_CHANGED);
}

const char *handover_start(struct replication *replication, const struct address *target,
                           int64_t timeout_us, bool force)
{
    struct handover handover = {
        .deadline_us = timeout_us > 0 ? monotonic_us(replication) + timeout_us : NEVER,
        .force = force,
        .awaits_coordinator = replication->leases.is_on,
    };
    if (target != NULL)
        handover.target = *target;
    if (replication->handover.state != HANDOVER_NONE)
        return "FAILOVER already in progress.";
    if (replication->replica)
        return "FAILOVER is not valid when server is a replica.";
    if (replication_count_replicas(replication) == 0)
        return "FAILOVER requires connected replicas.";
    if (replication_count_lapse_replicas(replication) == 0)
        return "FAILOVER requires a replica that is a lapse node.";
    if (force && (timeout_us == 0 || target == NULL))
        return "FAILOVER with force option requires both a timeout and target HOST and IP.";
    const struct link *link = find_target(replication, &handover.target);
    if (link == NULL || (target != NULL && target->port == 0))
        return "FAILOVER target HOST and PORT is not a replica.";
    if (target != NULL && !link_is_online(link))
        return "FAILOVER target replica is not online.";
    replication_log(replication, false, "FAILOVER requested: writes are paused%s",
                    handover.awaits_coordinator ? " once the coordinator answers" : "");
    start_draining(replication, handover);
    return NULL;
}

void handover_give_up(struct replication *replication, const char *reason)
{
    replication_log(replication, true, "FAILOVER aborted: %s. This node stays the primary", reason);
    replication->handover = (struct handover){0};
    if (replication->replica)
        replication_lead(replication);
    else
        replication_notify(replication, REPLICATION_ROLE_CHANGED);
}

const char *handover_abort(struct replication *replication)
{
    if (replication->handover.state == HANDOVER_NONE)
        return "No failover in progress.";
    if (replication->leases.is_on && replication->handover.state == HANDOVER_ASKING)
        return "FAILOVER can no longer be aborted: the coordinator may have recorded it.";
    handover_give_up(replication, "asked by FAILOVER ABORT");
    return NULL;
}

static void step_down(struct replication *replication, struct address target)
{
    replication->handover.state = HANDOVER_ASKING;
    replication_step_down(replication, &target);
    if (replication->handover.for_sentinel)
        replication_notify(replication, REPLICATION_ROLE_DECIDED);
}

/* Bytes under way count too, since one large value may take longer than the wait. */
static void extend_on_progress(struct replication *replication, uint64_t offset, int64_t *until_us)
{
    struct handover *handover = &replication->handover;
    int64_t now_us = monotonic_us(replication);
    int64_t since_us = now_us - handover->progressed_at_us;
    if (offset <= handover->progress_offset || now_us >= *until_us)
        return;
    handover->progress_offset = offset;
    handover->progressed_at_us = now_us;
    since_us = MIN(since_us, SENTINEL_EXTENSION_US - handover->extended_us);
    handover->extended_us += since_us;
    *until_us += since_us;
}

static void drain(struct replication *replication)
{
    struct handover *handover = &replication->handover;
    const struct link *link = find_target(replication, &handover->target);
    if (handover->for_sentinel && link != NULL)
        extend_on_progress(replication, link->output.offset + link->ack.offset,
                           &handover->deadline_us);
    bool late = replication_is_due(replication, handover->deadline_us);
    replication->acks_wanted = true;
    if (link != NULL && link_is_online(link) && link->ack.offset == replication->log.end &&
        (link->has_acked || handover->for_sentinel)) {
        step_down(replication, link->address);
    } else if (handover->force && (late || (link == NULL && handover->for_sentinel))) {
        replication_log(replication, true, "FAILOVER goes on although %s:%d has not caught up",
                        ADDRESS_FORMAT(handover->target));
        step_down(replication, handover->target);
    } else if (late) {
        handover_give_up(replication, "no replica caught up before the timeout");
    } else if (link == NULL && !handover->force) {
        handover_give_up(replication, "the replica has gone");
    }
}

static void finish(struct replication *replication)
{
    replication->handover = (struct handover){0};
    replication_notify(replication, REPLICATION_DEMOTED);
}

void handover_accepted(struct replication *replication)
{
    if (replication->handover.state != HANDOVER_ASKING)
        return;
    replication_log(replication, false, "FAILOVER to %s:%d succeeded",
                    ADDRESS_FORMAT(replication->upstream.address));
    finish(replication);
}

void handover_attempt_failed(struct replication *replication, bool maybe_taken)
{
    struct handover *handover = &replication->handover;
    if (maybe_taken && !handover->maybe_taken && !handover->for_sentinel)
        replication_log(replication, true,
                        "FAILOVER got no answer, so the target may be a primary by now. Writes "
                        "stay paused until it answers or FAILOVER ABORT is given");
    handover->maybe_taken |= maybe_taken;
    handover->failed = true;
}

static void ask(struct replication *replication)
{
    struct handover *handover = &replication->handover;
    if (handover->for_sentinel) {
        /* Sentinel promotes the target whatever happens here, so there is no way back. */
        if (handover->failed ||
            replication_is_due(replication, handover->deadline_us + SENTINEL_WAIT_US))
            finish(replication);
    } else if (handover->failed && !handover->maybe_taken) {
        handover_give_up(replication, "the target did not take over");
    }
}

void handover_tick(struct replication *replication)
{
    /* There, the primary changes only with the shard's record. */
    if (replication->leases.is_on)
        return;
    if (replication->handover.state == HANDOVER_DRAINING)
        drain(replication);
    if (replication->handover.state == HANDOVER_ASKING)
        ask(replication);
    const struct link *stream = replication->upstream.stream;
    if (replication->handover.state == HANDOVER_NONE && stream != NULL)
        extend_on_progress(replication, replication->log.end + stream->input.len,
                           &replication->handover.waiting_till_us);
    replication_is_due(replication, replication->handover.waiting_till_us);
}

void handover_step_down_requested(struct link *link, struct stamp lapses)
{
    struct replication *replication = link->replication;
    if (replication->replica || replication->leases.is_on || !link_is_online(link) ||
        replication->clock.now_us > lapses.time_us)
        return;
    replication_log(replication, true, "Sentinel is promoting %s:%d: writes are paused",
                    ADDRESS_FORMAT(link->address));
    start_draining(replication, (struct handover){
                                    .target = link->address,
                                    .deadline_us = monotonic_us(replication) + SENTINEL_DRAIN_US,
                                    .force = true,
                                    .progress_offset = link->ack.offset,
                                    .progressed_at_us = monotonic_us(replication),
                                    .for_sentinel = true,
                                });
}

/* On the target */

static bool asked_lately(const struct replication *replication)
{
    int64_t till_us = replication->handover.waiting_till_us;
    return till_us != 0 && monotonic_us(replication) < till_us + REQUEST_LIFE_US;
}

static bool ask_primary_to_step_down(struct replication *replication)
{
    if (!replication_upstream_is(replication, LINK_FOLLOWING) ||
        replication->upstream.lineage.count != 1)
        return false;
    struct stamp lapses = {replication->clock.epoch,
                           .time_us = replication->clock.now_us + REQUEST_LIFE_US};
    link_send(replication->upstream.stream, &(struct frame){FRAME_STEP_DOWN, .mark.stamp = lapses});
    return true;
}

void handover_link_is_up(struct replication *replication)
{
    if (monotonic_us(replication) < replication->handover.waiting_till_us)
        ask_primary_to_step_down(replication);
}

bool handover_wait_for_primary(struct replication *replication)
{
    struct handover *handover = &replication->handover;
    int64_t now_us = monotonic_us(replication);
    if (!replication->replica || handover->state != HANDOVER_NONE)
        return false;
    if (asked_lately(replication))
        return now_us < handover->waiting_till_us;
    if (!ask_primary_to_step_down(replication))
        return false;
    /* A primary that has long been silent is not waited for. */
    bool alive = now_us - replication->upstream.stream->heard_at_us < SENTINEL_DRAIN_US;
    *handover = (struct handover){.waiting_till_us = alive ? now_us + SENTINEL_WAIT_US : now_us,
                                  .progress_offset = replication->log.end,
                                  .progressed_at_us = now_us};
    return true;
}

const char *handover_take_over(struct replication *replication, const struct hello *hello)
{
    const struct lineage *lineage = &replication->upstream.lineage;
    struct position handed = hello_position(hello);
    if (replication->leases.is_on)
        return "its coordinator decides who leads";
    /* It may have taken over at an earlier request, or have restarted without the data. */
    if (!replication->replica) {
        enum history_verdict verdict = history_judge(&replication->history, handed);
        bool took_over = verdict == HISTORY_HOLDS || (verdict == HISTORY_LOST && hello->force);
        return took_over ? NULL : "it is a primary with other data";
    }
    if (lineage->count != 1 || lineage->ids[0] != hello->node_id ||
        replication->handover.state != HANDOVER_NONE)
        return "it is not a replica of this node";
    if (!replication_is_promotable(replication))
        return "it has no whole data set";
    struct position position = replication_position(replication);
    if (!hello->force && (position.term_id != handed.term_id || position.offset != handed.offset))
        return "it lacks some writes";
    bool for_sentinel = asked_lately(replication);
    replication_log(replication, false, "The primary has stepped down in favour of this node");
    replication_promote(replication);
    if (for_sentinel)
        replication_notify(replication, REPLICATION_ROLE_DECIDED);
    return NULL;
}
