#include "tools/common/duration.h"
#include "tools/lab/cluster/supervisor.h"
#include "tools/lab/cluster/verbs/verb.h"

enum {
    NOTICE_TIMEOUT_MS = 5000
};

enum direction {
    BOTH_WAYS,
    OUTWARDS,
    INWARDS
};

static bool run_lag(const struct request *request)
{
    request->node->faults.lag_ms = request->order->numbers[0];
    verb_review_faults(request->lab);
    lab_note(request->lab, "%s's links lag by %s", request->whom,
             duration_format(request->order->numbers[0]).text);
    return true;
}

static bool parse_partition(struct order *order, const char *const *words, size_t count,
                            struct failure *failure)
{
    const char *last = words[count - 1];
    order->numbers[0] = strcasecmp(last, "out") == 0  ? OUTWARDS
                        : strcasecmp(last, "in") == 0 ? INWARDS
                                                      : BOTH_WAYS;
    count -= order->numbers[0] != BOTH_WAYS;
    if (count > 1)
        return FAIL(failure, "a direction is `in` or `out`, not '%s'", last);
    return count == 0 || verb_parse_word(order, words, count, failure);
}

static void note_partition(const struct request *request, const char *other)
{
    enum direction direction = (enum direction)request->order->numbers[0];
    if (direction == BOTH_WAYS)
        lab_note(request->lab, "%s partitioned from %s", request->whom, other);
    else
        lab_note(request->lab, "nothing passes from %s to %s",
                 direction == OUTWARDS ? request->whom : other,
                 direction == OUTWARDS ? other : request->whom);
}

static bool run_partition(const struct request *request)
{
    struct lab *lab = request->lab;
    const char *other = request->order->word;
    enum direction direction = (enum direction)request->order->numbers[0];
    uint64_t others = *other != '\0' ? lab_find_nodes(lab, other, request->failure) : EVERYONE;
    if (others == 0)
        return false;
    if (others == request->nodes)
        return FAIL(request->failure, "%s cannot be partitioned from itself", request->whom);
    bool is_whole = others == EVERYONE && direction == BOTH_WAYS;
    for (EACH_PROCESS(node, lab)) {
        if (!request_names(request, node))
            continue;
        node->faults.partitioned |= is_whole;
        node->faults.mute_to |= !is_whole && direction != INWARDS ? others : 0;
        node->faults.deaf_to |= !is_whole && direction != OUTWARDS ? others : 0;
    }
    verb_review_faults(lab);
    if (is_whole)
        lab_note(lab, "%s partitioned: its links stall silently", request->whom);
    else
        note_partition(request, *other != '\0' ? other : "the others");
    return true;
}

static bool cut_is_noticed(struct lab *lab, const void *cut_node)
{
    for (EACH_NODE(node, lab)) {
        const struct node *upstream = lab_upstream_of(node);
        if (node_is_running(node) && node->report.link_up && upstream != NULL &&
            (node == cut_node || upstream == cut_node))
            return false;
    }
    return true;
}

static bool run_cut(const struct request *request)
{
    request->node->faults.cut = true;
    verb_review_faults(request->lab);
    lab_note(request->lab, "%s cut off: its links are closed", request->whom);
    return supervisor_wait(request->lab, cut_is_noticed, request->node, NOTICE_TIMEOUT_MS) ||
           FAIL(request->failure, "a replica has not noticed that its link was closed");
}

#define ON_LINKS (TAKES_NODE | TAKES_GROUP | NEEDS_RELAY)

const struct verb link_verbs[] = {
    {"lag", "NODE 200ms", 2, 2, ON_LINKS | FOR_EACH, verb_parse_length, run_lag,
     "delay replication to and from a node"},
    {"partition", "NODE [OTHER] [in|out]", 1, 3, ON_LINKS | SUITS_ETCD, parse_partition,
     run_partition, "stall its links silently: all, or to one node, or one way"},
    {"cut", "NODE", 1, 1, ON_LINKS | SUITS_ETCD | FOR_EACH, NULL, run_cut,
     "close a node's links and keep them closed"},
    {0},
};
