#include "tools/lab/cluster/shards.h"

#include "tools/lab/cluster/probe.h"
#include "tools/lab/cluster/supervisor.h"

enum {
    HANDOVER_TIMEOUT_MS = 5000,
    CHANGE_TIMEOUT_MS = 30000
};

static bool is_replaced(struct lab *lab, const void *context)
{
    (void)lab;
    const struct node *former = context;
    return node_primary(former) != former;
}

bool shards_switch_over(struct lab *lab, struct node *target, struct failure *failure)
{
    struct node *former = target != NULL ? node_primary(target) : lab->primary;
    if (target == former)
        return FAIL(failure, "%s is already the primary", target->name);
    if (target != NULL && !node_is_running(target))
        return FAIL(failure, "%s is %s", target->name, target->paused ? "paused" : "down");
    if (target == NULL ? !probe_command(former, failure, "FAILOVER TIMEOUT %d", HANDOVER_TIMEOUT_MS)
                       : !probe_command(former, failure, "FAILOVER TO %s %d TIMEOUT %d",
                                        target->link_host, target->port, HANDOVER_TIMEOUT_MS))
        return false;
    return supervisor_wait(lab, is_replaced, former, 2 * (int64_t)HANDOVER_TIMEOUT_MS) ||
           FAIL(failure, "nobody took over in time, so %s stays the primary", former->name);
}

bool shards_forget(const struct node *node, struct failure *failure)
{
    return probe_command(node_primary(node), failure, "LAPSE.FORGET %s:%d", node->link_host,
                         node->port);
}

bool shards_assign(struct lab *lab, struct failure *failure)
{
    (void)lab;
    return FAIL(failure, "this server cannot assign slots");
}

bool shards_move(struct lab *lab, size_t target, struct slot_range range, struct failure *failure)
{
    (void)lab, (void)target, (void)range;
    return FAIL(failure, "this server cannot move slots");
}
