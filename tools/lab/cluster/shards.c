#include "tools/lab/cluster/shards.h"

#include "tools/lab/cluster/etcd.h"
#include "tools/lab/cluster/probe.h"
#include "tools/lab/cluster/supervisor.h"

enum {
    HANDOVER_TIMEOUT_MS = 5000,
    CHANGE_TIMEOUT_MS = 30000,
    MOVE_TIMEOUT_MS = 600000
};

static bool handover_has_ended(struct lab *lab, const void *context)
{
    (void)lab;
    const struct node *former = context;
    return node_primary(former) != former ||
           (former->report.role == ROLE_PRIMARY && !former->report.handing_over &&
            former->report.membership.is_serving && former->probes_pending == 0);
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
    supervisor_wait(lab, handover_has_ended, former, 2 * (int64_t)HANDOVER_TIMEOUT_MS);
    return node_primary(former) != former ||
           FAIL(failure, "nobody took over from %s: its log says why", former->name);
}

bool shards_forget(const struct node *node, struct failure *failure)
{
    return probe_command(node_primary(node), failure, "LAPSE.FORGET %s:%d", node->link_host,
                         node->port);
}

bool shards_find_range(const struct lab *lab, size_t shard, struct slot_range within,
                       struct slot_range *found)
{
    const uint8_t *owners = lab->primaries[shard]->slot_owners;
    found->first = within.first;
    while (found->first <= within.last && owners[found->first] != shard)
        found->first++;
    found->last = found->first;
    while (found->last < within.last && owners[found->last + 1] == shard)
        found->last++;
    return found->first <= within.last;
}

struct ownership {
    size_t shard;
    struct slot_range range;
};

static bool is_known_to_all(struct lab *lab, const void *context)
{
    const struct ownership *ownership = context;
    for (EACH_NODE(node, lab)) {
        bool can_know = node_is_running(node) && etcd_serves(node);
        for (unsigned slot = ownership->range.first; can_know && slot <= ownership->range.last;
             slot++)
            if (node->slot_owners[slot] != ownership->shard)
                return false;
    }
    return true;
}

static bool await_ownership(struct lab *lab, struct ownership ownership, struct failure *failure)
{
    return supervisor_wait(lab, is_known_to_all, &ownership, CHANGE_TIMEOUT_MS) ||
           FAIL(failure, "not every node says that shard %s has slots %u to %u",
                shard_name(ownership.shard), ownership.range.first, ownership.range.last);
}

bool shards_assign(struct lab *lab, struct failure *failure)
{
    for (size_t shard = 0; shard < lab->shard_count; shard++) {
        struct slot_range range = {(unsigned)(shard * SLOT_COUNT / lab->shard_count),
                                   (unsigned)((shard + 1) * SLOT_COUNT / lab->shard_count - 1)};
        if (!probe_command(lab->primaries[shard], failure, "LAPSE.SLOTS ASSIGN %u %u", range.first,
                           range.last) ||
            !await_ownership(lab, (struct ownership){shard, range}, failure))
            return false;
    }
    return true;
}

struct move {
    struct node *source;
    struct failure *failure;
    bool has_ended;
    bool succeeded;
};

static const char *field_of(const redisReply *pairs, const char *name)
{
    for (size_t i = 0; i + 1 < pairs->elements; i += 2)
        if (strcmp(pairs->element[i]->str, name) == 0)
            return pairs->element[i + 1]->str;
    return "";
}

static void read_progress(void *context, const redisReply *status)
{
    struct move *move = context;
    const char *state = field_of(status, "state");
    move->succeeded = strcmp(state, "done") == 0;
    move->has_ended = strcmp(state, "copying") != 0 && strcmp(state, "committing") != 0;
    failure_set(move->failure, "the move from shard %s %s%s", shard_name(move->source->shard),
                move->has_ended ? "failed: " : "has not ended", field_of(status, "error"));
}

static bool has_ended(struct lab *lab, const void *context)
{
    (void)lab;
    struct move *move = *(struct move *const *)context;
    return !probe_query(move->source, read_progress, move, move->failure, "LAPSE.SLOTS STATUS") ||
           move->has_ended;
}

static bool await_move(struct node *source, struct failure *failure)
{
    struct move *move = &(struct move){.source = source, .failure = failure};
    supervisor_wait(source->lab, has_ended, &move, MOVE_TIMEOUT_MS);
    return move->succeeded;
}

/* Empty if the source has none of the slots. */
static struct buffer move_command(const struct lab *lab, size_t source, size_t target,
                                  struct slot_range rest)
{
    struct buffer command = {0};
    for (struct slot_range found; source != target && shards_find_range(lab, source, rest, &found);
         rest.first = found.last + 1) {
        if (command.len == 0)
            buffer_printf(&command, "LAPSE.SLOTS MOVE %s", shard_name(target));
        buffer_printf(&command, " %u %u", found.first, found.last);
    }
    return command;
}

bool shards_move(struct lab *lab, size_t target, struct slot_range range, bool in_background,
                 struct failure *failure)
{
    for (size_t source = 0; source < lab->shard_count; source++) {
        struct node *primary = lab->primaries[source];
        struct buffer command = move_command(lab, source, target, range);
        bool moved = command.len == 0 || (probe_command(primary, failure, command.data) &&
                                          (in_background || await_move(primary, failure)));
        buffer_free(&command);
        if (!moved)
            return false;
    }
    if (!in_background && !await_ownership(lab, (struct ownership){target, range}, failure))
        return false;
    lab_note(lab, "slots %u to %u %s to shard %s", range.first, range.last,
             in_background ? "are on their way" : "moved", shard_name(target));
    return true;
}
