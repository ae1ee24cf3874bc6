#include "tools/lab/cluster/catch_up.h"

#include "tools/lab/cluster/probe.h"
#include "tools/lab/cluster/supervisor.h"

enum {
    SYNC_TIMEOUT_MS = 30000
};

struct sync_goal {
    const struct node *only;
    int64_t offsets[NODES_MAX];
};

static bool can_sync(const struct node *node)
{
    for (size_t hops = 0; node != NULL && hops < NODES_MAX; hops++) {
        if (!node_is_running(node) || node_is_isolated(node))
            return false;
        if (node->report.role == ROLE_PRIMARY)
            return true;
        node = lab_upstream_of(node);
    }
    return false;
}

static const struct node *first_unsynced(struct lab *lab, const struct sync_goal *goal)
{
    for (EACH_NODE(node, lab)) {
        const struct node *root = lab_root_of(node);
        if ((goal->only != NULL && node != goal->only) || root == NULL || root == node ||
            !can_sync(node))
            continue;
        /* An offset goes back when the primary restarts. */
        int64_t wanted = goal->offsets[root - lab->nodes];
        wanted = wanted < root->report.offset ? wanted : root->report.offset;
        if (!node->report.link_up || node->report.lag_ms < 0 || node->report.offset < wanted ||
            strcmp(node->report.history_id, root->report.history_id) != 0)
            return node;
    }
    return NULL;
}

static bool all_synced(struct lab *lab, const void *goal)
{
    return first_unsynced(lab, goal) == NULL;
}

bool catch_up_await(struct lab *lab, const struct node *only, struct failure *failure)
{
    struct sync_goal goal = {.only = only};
    probe_refresh_all(lab);
    for (EACH_NODE(node, lab))
        goal.offsets[node - lab->nodes] = node->report.offset;
    return supervisor_wait(lab, all_synced, &goal, SYNC_TIMEOUT_MS) ||
           FAIL(failure, "%s has not caught up with its primary", first_unsynced(lab, &goal)->name);
}
