#include "tools/lab/cluster/order.h"

#include "tools/common/duration.h"
#include "tools/lab/cluster/catch_up.h"
#include "tools/lab/cluster/node.h"
#include "tools/lab/cluster/probe.h"
#include "tools/lab/cluster/skew.h"
#include "tools/lab/cluster/supervisor.h"

#include <math.h>
#include <stdio.h>

enum {
    NOTICE_TIMEOUT_MS = 5000,
    SKEW_MARGIN_MS = 20
};

struct request {
    struct lab *lab;
    struct node *node; /* NULL if optional and not given */
    int64_t length_ms;
    struct failure *failure;
};

enum verb_flags {
    NODE_IS_OPTIONAL = 1 << 0,
    SUITS_SENTINELS = 1 << 1,
    NEEDS_PROCESS = 1 << 2,
    NEEDS_RELAY = 1 << 3,
};

struct verb {
    const char *name;
    const char *operands;
    bool (*run)(const struct request *request);
    bool (*parse_length)(const char *text, int64_t *length_ms, struct failure *failure);
    unsigned flags;
    const char *help;
};

static void review_links(struct lab *lab)
{
    for (EACH_NODE(node, lab))
        relay_review(&node->relay);
}

static bool run_kill(const struct request *request)
{
    node_kill(request->node);
    lab_note(request->lab, "%s killed", request->node->name);
    supervisor_review(request->lab);
    return true;
}

static bool run_restart(const struct request *request)
{
    struct lab *lab = request->lab;
    struct node *node = request->node;
    node_kill(node);
    if (!node_launch(node, request->failure) || !node_await_start(node, request->failure)) {
        node_kill(node);
        return false;
    }
    if (node->is_sentinel || node == lab->primary)
        lab_note(lab, "%s restarted%s", node->name, node->is_sentinel ? "" : " as the primary");
    else
        lab_note(lab, "%s restarted as a replica of %s", node->name, lab->primary->name);
    return catch_up_await(lab, node == lab->primary ? NULL : node, request->failure);
}

static bool run_pause(const struct request *request)
{
    node_set_paused(request->node, true);
    lab_note(request->lab, "%s paused", request->node->name);
    return true;
}

static bool run_resume(const struct request *request)
{
    node_set_paused(request->node, false);
    lab_note(request->lab, "%s resumed", request->node->name);
    return catch_up_await(request->lab, request->node, request->failure);
}

static bool run_lag(const struct request *request)
{
    request->node->faults.lag_ms = request->length_ms;
    review_links(request->lab);
    lab_note(request->lab, "%s's links lag by %s", request->node->name,
             duration_format(request->length_ms).text);
    return true;
}

static bool run_partition(const struct request *request)
{
    request->node->faults.partitioned = true;
    review_links(request->lab);
    lab_note(request->lab, "%s partitioned: its links stall silently", request->node->name);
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
    review_links(request->lab);
    lab_note(request->lab, "%s cut off: its links are closed", request->node->name);
    return supervisor_wait(request->lab, cut_is_noticed, request->node, NOTICE_TIMEOUT_MS) ||
           FAIL(request->failure, "a replica has not noticed that its link was closed");
}

/* libfaketime reads its file again when the second of the real clock changes. */
static void await_next_second(struct lab *lab)
{
    double ready_at = floor(ev_time()) + 1 + SKEW_MARGIN_MS / 1000.0;
    while (ev_time() < ready_at && !lab->stopping) {
        lab_idle(lab, 5);
        supervisor_review(lab);
    }
}

static bool run_skew(const struct request *request)
{
    struct lab *lab = request->lab;
    if (lab->programs.faketime.text[0] == '\0')
        return FAIL(request->failure, "%s",
                    lab->options.real_clocks
                        ? "skew is not possible in a lab started with --real-clocks"
                        : "skew needs libfaketime: install it, and start the lab again");
    request->node->skew_ms = request->length_ms;
    if (!skew_write(request->node, request->failure))
        return false;
    if (request->node->pid != 0)
        await_next_second(lab);
    probe_refresh(request->node);
    if (request->length_ms == 0)
        lab_note(lab, "%s's wall clock is right", request->node->name);
    else
        lab_note(lab, "%s's wall clock is %s %s", request->node->name,
                 duration_format(llabs(request->length_ms)).text,
                 request->length_ms < 0 ? "behind" : "ahead");
    return true;
}

static bool run_heal(const struct request *request)
{
    struct lab *lab = request->lab;
    for (EACH_NODE(node, lab))
        if (request->node == NULL || node == request->node)
            node->faults = (struct faults){0};
    review_links(lab);
    if (request->node != NULL)
        lab_note(lab, "%s's links healed", request->node->name);
    else
        lab_note(lab, "all links healed");
    return catch_up_await(lab, request->node == lab->primary ? NULL : request->node,
                          request->failure);
}

static bool run_failover(const struct request *request)
{
    return supervisor_fail_over(request->lab, request->node, request->failure) &&
           catch_up_await(request->lab, NULL, request->failure);
}

static bool run_sync(const struct request *request)
{
    return catch_up_await(request->lab, request->node, request->failure);
}

static const struct verb verbs[] = {
    {"kill", "NODE", run_kill, NULL, SUITS_SENTINELS | NEEDS_PROCESS, "end a node with SIGKILL"},
    {"restart", "NODE", run_restart, NULL, SUITS_SENTINELS,
     "start a node again, killing it first if it runs"},
    {"pause", "NODE", run_pause, NULL, SUITS_SENTINELS | NEEDS_PROCESS, "freeze a node's process"},
    {"resume", "NODE", run_resume, NULL, SUITS_SENTINELS | NEEDS_PROCESS, "let it go on"},
    {"lag", "NODE 200ms", run_lag, duration_parse, NEEDS_RELAY,
     "delay replication to and from a node"},
    {"partition", "NODE", run_partition, NULL, NEEDS_RELAY, "stall a node's links silently"},
    {"cut", "NODE", run_cut, NULL, NEEDS_RELAY, "close a node's links and keep them closed"},
    {"heal", "[NODE]", run_heal, NULL, NODE_IS_OPTIONAL, "undo lag, partition and cut"},
    {"skew", "NODE -5s", run_skew, duration_parse_signed, 0,
     "set a node's wall clock off by so much; 0 undoes it"},
    {"failover", "[NODE]", run_failover, NULL, NODE_IS_OPTIONAL, "change the primary"},
    {"sync", "[NODE]", run_sync, NULL, NODE_IS_OPTIONAL, "wait until replicas have caught up"},
};

static const struct verb *find_verb(const char *word)
{
    for (size_t i = 0; i < COUNT_OF(verbs); i++)
        if (strcasecmp(word, verbs[i].name) == 0)
            return &verbs[i];
    return NULL;
}

bool order_is_verb(const char *word)
{
    return find_verb(word) != NULL;
}

bool order_parse(struct order *order, const char *const *words, size_t count,
                 struct failure *failure)
{
    const struct verb *verb = count > 0 ? find_verb(words[0]) : NULL;
    if (verb == NULL)
        return FAIL(failure, "unknown order '%s'", count > 0 ? words[0] : "");
    *order = (struct order){.verb = verb};
    size_t most = verb->parse_length != NULL ? 3 : 2;
    size_t least = (verb->flags & NODE_IS_OPTIONAL) != 0 ? 1 : most;
    if (count < least || count > most)
        return FAIL(failure, "%s arguments: write `%s %s`", count < least ? "missing" : "too many",
                    verb->name, verb->operands);
    if (count > 1 && (words[1][0] == '\0' || strlen(words[1]) >= sizeof order->node))
        return FAIL(failure, "unknown node '%s': nodes are named n1, n2 and so on", words[1]);
    if (count > 1)
        snprintf(order->node, sizeof order->node, "%s", words[1]);
    return verb->parse_length == NULL || verb->parse_length(words[2], &order->length_ms, failure);
}

static bool suits(const struct verb *verb, const struct node *node, struct failure *failure)
{
    if (node->is_sentinel && (verb->flags & SUITS_SENTINELS) == 0)
        return FAIL(failure, "%s applies to data nodes, and %s is a Sentinel", verb->name,
                    node->name);
    if (node->pid == 0 && (verb->flags & NEEDS_PROCESS) != 0)
        return FAIL(failure, "%s is down: `restart %s` starts it", node->name, node->name);
    if (!node->lab->traced_a_link && (verb->flags & NEEDS_RELAY) != 0)
        return FAIL(failure, "%s",
                    node->lab->node_count == 1
                        ? "this lab has no replicas, and so no links"
                        : "link faults need a kernel with sock_diag, to tell whose link is whose");
    return true;
}

bool order_run(struct lab *lab, const struct order *order, struct failure *failure)
{
    supervisor_refresh(lab);
    struct request request = {.lab = lab, .length_ms = order->length_ms, .failure = failure};
    if (order->node[0] != '\0') {
        request.node = lab_find_node(lab, order->node, failure);
        if (request.node == NULL || !suits(order->verb, request.node, failure))
            return false;
    }
    return order->verb->run(&request);
}

void order_print_help(const char *verb_name)
{
    for (const struct verb *verb = verbs; verb < verbs + COUNT_OF(verbs); verb++)
        if (verb_name == NULL || verb == find_verb(verb_name))
            printf("  %s %-*s %s\n", verb->name, 23 - (int)strlen(verb->name), verb->operands,
                   verb->help);
}
