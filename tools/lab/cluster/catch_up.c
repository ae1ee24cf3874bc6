#include "tools/lab/cluster/catch_up.h"

#include "tools/lab/cluster/etcd.h"
#include "tools/lab/cluster/probe.h"
#include "tools/lab/cluster/supervisor.h"

enum {
    SYNC_TIMEOUT_MS = 30000
};

struct sync_goal {
    const struct node *only;
    int64_t offsets[NODES_MAX];
};

static bool can_follow(const struct node *node, const struct node *upstream)
{
    return upstream != NULL && node_is_running(node) && node_is_running(upstream) &&
           !nodes_are_separated(node, upstream);
}

static bool can_sync(const struct node *node)
{
    for (size_t hops = 0; node->report.role != ROLE_PRIMARY; hops++) {
        const struct node *upstream = lab_upstream_of(node);
        if (hops == NODES_MAX || !can_follow(node, upstream))
            return false;
        node = upstream;
    }
    return true;
}

static bool is_behind(struct node *node, const struct sync_goal *goal)
{
    const struct node *root = lab_root_of(node);
    if (root == NULL || root == node || !can_sync(node))
        return false;
    /* An offset goes back when the primary restarts. */
    int64_t wanted = goal->offsets[root - node->lab->nodes];
    wanted = wanted < root->report.offset ? wanted : root->report.offset;
    return !node->report.link_up || node->report.lag_ms < 0 || node->report.offset < wanted ||
           strcmp(node->report.history_id, root->report.history_id) != 0;
}

/* A shard that has lost its in-sync nodes waits until all its members have reported. */
static bool can_choose_primary(struct lab *lab, size_t shard)
{
    bool lacks_member = false;
    for (EACH_NODE(node, lab)) {
        if (node->shard != shard)
            continue;
        if (node->paused || (node->pid == 0 && node->ended_by_lab) || !etcd_serves(node))
            lacks_member = true;
        else if (node->report.membership.in_sync)
            return true;
    }
    return !lacks_member;
}

/* Under etcd, a node that no fault holds back ends up in the in-sync set of a serving primary. */
static bool is_yet_to_join(const struct node *node)
{
    const struct node *primary = node_primary(node);
    if (!node->lab->options.etcd || !node_is_running(node) || !etcd_serves(node) ||
        !etcd_serves(primary) || (node != primary && !can_follow(node, primary)) ||
        faults_lag_ms(&node->faults, &primary->faults) > 0 ||
        !can_choose_primary(node->lab, node->shard))
        return false;
    return primary->report.role != ROLE_PRIMARY || !primary->report.membership.is_serving ||
           !node->report.membership.in_sync ||
           node->report.membership.epoch != primary->report.membership.epoch;
}

static const struct node *first_unsynced(struct lab *lab, const struct sync_goal *goal)
{
    for (EACH_NODE(node, lab))
        if ((goal->only == NULL || node == goal->only) &&
            (is_behind(node, goal) || is_yet_to_join(node)))
            return node;
    return NULL;
}

static bool all_synced(struct lab *lab, const void *goal)
{
    return lab->hurried || first_unsynced(lab, goal) == NULL;
}

bool catch_up_await(struct lab *lab, const struct node *only, struct failure *failure)
{
    struct sync_goal goal = {.only = only};
    if (only != NULL && (only->kind == NODE_ETCD || only == node_primary(only)))
        goal.only = NULL;
    probe_refresh_all(lab);
    for (EACH_NODE(node, lab))
        goal.offsets[node - lab->nodes] = node->report.offset;
    supervisor_wait(lab, all_synced, &goal, SYNC_TIMEOUT_MS);
    const struct node *late = first_unsynced(lab, &goal);
    if (late == NULL || lab->hurried)
        return true;
    const char *trouble = late->report.membership.trouble;
    return FAIL(failure, "%s has not caught up with its %s%s%s", late->name,
                lab->options.etcd ? "shard" : "primary", *trouble != '\0' ? ": " : "", trouble);
}
