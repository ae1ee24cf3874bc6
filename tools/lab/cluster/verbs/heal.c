#include "tools/lab/cluster/catch_up.h"
#include "tools/lab/cluster/verbs/verb.h"

enum fault_kind {
    FAULT_LAG = 1 << 0,
    FAULT_PARTITION = 1 << 1,
    FAULT_CUT = 1 << 2,
    FAULT_DELAY = 1 << 3,
    FAULT_THROTTLE = 1 << 4,
    FAULT_STALL = 1 << 5,
    FAULT_LOSE_REPLY = 1 << 6,
    FAULT_REJECT = 1 << 7,
    LINK_FAULTS = FAULT_LAG | FAULT_PARTITION | FAULT_CUT,
};

/* In the order of their bits. */
static const char *const fault_names[] = {"lag",      "partition", "cut",        "delay",
                                          "throttle", "stall",     "lose-reply", "reject"};

static bool parse_fault(struct order *order, const char *const *words, size_t count,
                        struct failure *failure)
{
    for (size_t i = 0; i < COUNT_OF(fault_names); i++)
        if (strcasecmp(words[0], fault_names[i]) == 0) {
            order->numbers[0] = 1 << i;
            return verb_parse_word(order, words, count, failure);
        }
    return FAIL(failure,
                "heal undoes lag, partition, cut, delay, throttle, stall, lose-reply or reject, "
                "not '%s'",
                words[0]);
}

static void heal_clients(struct client_faults *faults, int64_t kinds)
{
    if (kinds & FAULT_DELAY)
        faults->delay_ms = 0;
    if (kinds & FAULT_THROTTLE)
        faults->bytes_per_second = 0;
    if (kinds & FAULT_STALL)
        faults->stalled = false;
    if (kinds & FAULT_LOSE_REPLY)
        faults->replies_to_lose = 0;
    if (kinds & FAULT_REJECT)
        faults->rejection = (struct rejection){0};
}

static void heal_node(struct node *node, int64_t kinds)
{
    heal_clients(&node->front.faults, kinds);
    if (kinds & FAULT_LAG)
        node->faults.lag_ms = 0;
    if (kinds & FAULT_CUT)
        node->faults.cut = false;
    if ((kinds & FAULT_PARTITION) == 0)
        return;
    node->faults.partitioned = false;
    node->faults.mute_to = node->faults.deaf_to = 0;
    for (EACH_PROCESS(other, node->lab))
        faults_forget(&other->faults, &node->faults);
}

static const char *name_healed(const struct order *order, bool had_links, bool had_clients)
{
    if (order->word[0] != '\0')
        return order->word;
    if (order->client[0] != '\0')
        return "connections";
    return !had_clients ? "links" : had_links ? "links and clients" : "clients";
}

static bool run_heal(const struct request *request)
{
    struct lab *lab = request->lab;
    const struct order *order = request->order;
    int64_t kinds = order->numbers[0] != 0 ? order->numbers[0] : ~0;
    bool heals_client = order->client[0] != '\0';
    bool heals_all = !heals_client && (request->nodes == 0 || strcasecmp(order->node, "all") == 0);
    bool had_links = false, had_clients = false;
    for (EACH_PROCESS(node, lab))
        if (heals_all || request_names(request, node)) {
            had_links |=
                node->faults.lag_ms != 0 || node->faults.cut || faults_partition(&node->faults);
            had_clients |= client_faults_any(&node->front.faults);
            heal_node(node, kinds);
        }
    for (size_t i = 0; i < FAULTY_NAMES_MAX; i++)
        if (heals_all || strcmp(lab->front.named[i].name, order->client) == 0) {
            had_clients |= client_faults_any(&lab->front.named[i].faults);
            heal_clients(&lab->front.named[i].faults, kinds);
        }
    verb_review_faults(lab);
    const char *what = name_healed(order, had_links, had_clients);
    if (heals_all)
        lab_note(lab, "all %s healed", what);
    else
        lab_note(lab, "%s's %s healed", heals_client ? order->client : request->whom, what);
    return heals_client || (kinds & LINK_FAULTS) == 0 ||
           catch_up_await(lab, request->node, request->failure);
}

const struct verb heal_verbs[] = {
    {"heal", "[NODE [FAULT]]", 0, 2, TAKES_NODE | TAKES_CLIENT | TAKES_GROUP | SUITS_ETCD,
     parse_fault, run_heal, "undo the faults of links and clients, or one kind"},
    {0},
};
