#include "tools/lab/cluster/supervisor.h"

#include "tools/common/duration.h"
#include "tools/lab/base/loopback.h"
#include "tools/lab/cluster/probe.h"

#include <inttypes.h>

enum {
    POLL_MS = 5,
    DRAIN_TIMEOUT_MS = 80,
    HANDOVER_TIMEOUT_MS = 5000,
    ELECTION_TIMEOUT_MS = 30000,
};

static struct node *primary_by_sentinels(struct lab *lab)
{
    for (EACH_NODE(node, lab)) {
        int votes = 0;
        for (EACH_SENTINEL(sentinel, lab))
            votes += node_is_running(sentinel) && lab_upstream_of(sentinel) == node;
        if (votes > SENTINEL_COUNT / 2)
            return lab_root_of(node);
    }
    return NULL;
}

static struct node *primary_by_reports(struct lab *lab)
{
    if (lab->options.sentinel)
        return primary_by_sentinels(lab);
    if (lab->primary->pid != 0)
        return lab_root_of(lab->primary);
    for (EACH_NODE(node, lab))
        if (lab->options.no_failover && node->report.role == ROLE_PRIMARY && !node->misdirected)
            return node;
    return NULL;
}

static void follow_outside_change(struct lab *lab)
{
    struct node *found = primary_by_reports(lab);
    if (found == NULL || found == lab->primary)
        return;
    probe_refresh_all(lab);
    if (primary_by_reports(lab) != found)
        return;
    lab_adopt_primary(lab, found);
    lab_note(lab, "%s is now the primary", found->name);
}

/* As Sentinel does to a former primary, so that its clients look for the new one. */
static bool dismiss_clients(struct node *node)
{
    struct failure failure;
    return probe_command(node, &failure, "CLIENT KILL TYPE normal");
}

static bool point_at(struct node *node, const struct node *upstream)
{
    struct failure failure;
    bool was_primary = node->report.role == ROLE_PRIMARY;
    if (!probe_command(node, &failure, "REPLICAOF " LOOPBACK " %d", node_link_port(upstream)))
        return false;
    if (was_primary && dismiss_clients(node))
        lab_note(node->lab, "%s steps down and follows %s", node->name, upstream->name);
    probe_refresh(node);
    return true;
}

/* The node that a replica follows without going through the relay, or NULL. */
static const struct node *unrelayed_upstream(const struct node *node)
{
    const struct node *upstream = lab_upstream_of(node);
    bool unrelayed =
        upstream != NULL && upstream != node && upstream->port == node->report.upstream_port;
    return unrelayed && !node->report.handing_over ? upstream : NULL;
}

static bool is_apart(const struct node *node)
{
    return nodes_are_separated(node, node->lab->primary);
}

static void redirect(struct node *node)
{
    if (!probe_is_responsive(node) || node->report.role == ROLE_UNKNOWN)
        return;
    /* A primary behind a partition does not learn that it was replaced. */
    if (node->misdirected && !(node->report.role == ROLE_PRIMARY && is_apart(node)))
        node->misdirected = !point_at(node, node->lab->primary);
    if (unrelayed_upstream(node) == NULL)
        return;
    probe_refresh(node);
    const struct node *upstream = unrelayed_upstream(node);
    if (upstream != NULL)
        point_at(node, upstream);
}

static void install_primary(struct lab *lab, struct node *successor)
{
    for (EACH_NODE(node, lab))
        if (lab_upstream_of(node) == lab->primary ||
            (node == lab->primary && node->report.role != ROLE_REPLICA))
            node->misdirected = true;
    lab_adopt_primary(lab, successor);
    for (EACH_NODE(node, lab))
        redirect(node);
}

static bool is_promotable(const struct node *node)
{
    return probe_is_responsive(node) && node->report.role == ROLE_REPLICA &&
           node->report.priority != 0;
}

static bool is_better_successor(const struct node *node, const struct node *other, bool planned)
{
    /* A planned change waits for its target to catch up, so a good link matters most. */
    if (!planned && node->report.offset != other->report.offset)
        return node->report.offset > other->report.offset;
    if (node_is_isolated(node) != node_is_isolated(other))
        return node_is_isolated(other);
    if (is_apart(node) != is_apart(other))
        return is_apart(other);
    if (node->faults.lag_ms != other->faults.lag_ms)
        return node->faults.lag_ms < other->faults.lag_ms;
    return node->report.priority < other->report.priority;
}

static struct node *best_successor(struct lab *lab, bool planned)
{
    struct node *best = NULL;
    for (EACH_NODE(node, lab))
        if (node != lab->primary && is_promotable(node) &&
            (!planned || lab_upstream_of(node) == lab->primary) &&
            (best == NULL || is_better_successor(node, best, planned)))
            best = node;
    return best;
}

static bool is_draining(const struct node *node)
{
    const struct node *primary = node->lab->primary;
    return probe_is_responsive(node) && node->report.link_up && lab_upstream_of(node) == primary &&
           !is_apart(node) && node->faults.lag_ms + primary->faults.lag_ms == 0;
}

/* Lets healthy links deliver the dead primary's last bytes before offsets are compared. */
static void await_last_bytes(struct lab *lab)
{
    int64_t deadline_ms = monotonic_ms() + DRAIN_TIMEOUT_MS;
    probe_refresh_all(lab);
    for (EACH_NODE(node, lab))
        while (is_draining(node) && monotonic_ms() < deadline_ms) {
            lab_idle(lab, 1);
            probe_refresh(node);
        }
}

static bool promote(struct lab *lab, struct node *target, struct failure *failure)
{
    int64_t began_ms = monotonic_ms();
    if (lab->primary->pid == 0)
        await_last_bytes(lab);
    if (target == NULL && (target = best_successor(lab, false)) == NULL)
        return FAIL(failure, "no replica can take over: none is running with a whole data set "
                             "and a priority above 0");
    if (!probe_command(target, failure, "REPLICAOF NO ONE"))
        return false;
    lab_note(lab, "%s promoted in place of %s after %" PRId64 " ms", target->name,
             lab->primary->name, monotonic_ms() - began_ms);
    probe_refresh(target);
    install_primary(lab, target);
    return true;
}

static bool hand_over(struct lab *lab, struct node *target, struct failure *failure)
{
    struct node *former = lab->primary;
    if (target == NULL && (target = best_successor(lab, true)) == NULL)
        return FAIL(failure, "%s has no running replica to hand over to", former->name);
    if (is_apart(target))
        return FAIL(failure, "%s cannot reach the primary: heal it first", target->name);
    if (!probe_command(former, failure, "FAILOVER TO " LOOPBACK " %d TIMEOUT %d",
                       node_link_port(target), HANDOVER_TIMEOUT_MS))
        return false;
    int64_t deadline_ms = monotonic_ms() + 2 * HANDOVER_TIMEOUT_MS;
    int64_t began_ms = monotonic_ms();
    do {
        lab_idle(lab, 1);
        probe_refresh(former);
    } while ((former->report.handing_over || former->report.received_ms <= began_ms) &&
             former->pid != 0 && monotonic_ms() < deadline_ms && !lab->stopping);
    if (former->report.handing_over)
        probe_command(former, failure, "FAILOVER ABORT");
    probe_refresh_all(lab);
    if (target->report.role != ROLE_PRIMARY)
        return FAIL(failure, "%s did not catch up in time, so %s stays the primary", target->name,
                    former->name);
    lab_note(lab, "%s handed over to %s", former->name, target->name);
    install_primary(lab, target);
    dismiss_clients(former);
    return true;
}

/* lapse nodes change roles before the Sentinels say so, and clients go by the Sentinels. */
static bool successor_is_named(struct lab *lab, const void *former)
{
    for (EACH_SENTINEL(sentinel, lab))
        if (node_is_running(sentinel) && lab_upstream_of(sentinel) != lab->primary)
            return false;
    return lab->primary != former;
}

static bool ask_sentinel(struct lab *lab, struct failure *failure)
{
    const struct node *former = lab->primary;
    for (EACH_SENTINEL(sentinel, lab))
        if (node_is_running(sentinel))
            return probe_command(sentinel, failure, "SENTINEL FAILOVER %s", lab->options.name) &&
                   (supervisor_wait(lab, successor_is_named, former, ELECTION_TIMEOUT_MS) ||
                    FAIL(failure, "the Sentinels did not agree on a new primary"));
    return FAIL(failure, "no Sentinel is running");
}

bool supervisor_fail_over(struct lab *lab, struct node *target, struct failure *failure)
{
    if (lab->options.sentinel)
        return target == NULL ? ask_sentinel(lab, failure)
                              : FAIL(failure, "the Sentinels choose the new primary: name no node");
    if (target == lab->primary)
        return FAIL(failure, "%s is already the primary", target->name);
    if (target != NULL && !node_is_running(target))
        return FAIL(failure, "%s is %s", target->name, target->paused ? "paused" : "down");
    bool reachable = probe_is_responsive(lab->primary) && !node_is_isolated(lab->primary) &&
                     lab->primary->faults.mute_to != EVERYONE &&
                     lab->primary->faults.deaf_to != EVERYONE;
    return reachable ? hand_over(lab, target, failure) : promote(lab, target, failure);
}

/* A deposed primary that is frozen or cut off still says that it leads, in an older epoch. */
static void follow_coordinator(struct lab *lab)
{
    for (EACH_NODE(node, lab)) {
        const struct node *primary = node_primary(node);
        const struct membership *own = &node->report.membership;
        if (node != primary && node_is_running(node) && node->report.role == ROLE_PRIMARY &&
            own->is_serving && own->epoch >= primary->report.membership.epoch) {
            lab_adopt_primary(lab, node);
            lab_note(lab, "%s is now the primary%s%s", node->name,
                     lab->options.shards > 0 ? " of shard " : "",
                     lab->options.shards > 0 ? shard_name(node->shard) : "");
        }
    }
}

void supervisor_review(struct lab *lab)
{
    if (!lab->review_due)
        return;
    lab->review_due = false;
    if (lab->options.etcd) {
        follow_coordinator(lab);
        return;
    }
    follow_outside_change(lab);
    struct failure failure; /* the next review tries again */
    if (lab->primary->pid == 0 && !lab->options.no_failover && !lab->options.sentinel)
        promote(lab, NULL, &failure);
    for (EACH_NODE(node, lab))
        redirect(node);
}

void supervisor_refresh(struct lab *lab)
{
    probe_refresh_all(lab);
    lab->review_due = true;
    supervisor_review(lab);
}

bool supervisor_wait(struct lab *lab, supervisor_condition_fn *holds, const void *context,
                     int64_t timeout_ms)
{
    int64_t began_ms = monotonic_ms();
    for (;;) {
        supervisor_refresh(lab);
        if (holds(lab, context))
            return true;
        int64_t waited_ms = monotonic_ms() - began_ms;
        if (lab->stopping || waited_ms > timeout_ms)
            return false;
        lab_idle(lab, waited_ms < 200 ? POLL_MS : 5 * POLL_MS);
    }
}
