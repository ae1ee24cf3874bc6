#include "tools/lab/cluster/order.h"

#include "tools/lab/cluster/catch_up.h"
#include "tools/lab/cluster/supervisor.h"

#include <stdio.h>

static const struct verb *const tables[] = {process_verbs, link_verbs,  client_verbs,
                                            heal_verbs,    clock_verbs, role_verbs};

static const struct verb *find_verb(const char *word)
{
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct verb *verb = tables[i]; verb->name != NULL; verb++)
            if (strcasecmp(word, verb->name) == 0)
                return verb;
    return NULL;
}

bool order_is_verb(const char *word)
{
    return find_verb(word) != NULL;
}

static bool parse_whom(struct order *order, const char *word, struct failure *failure)
{
    bool is_client = (order->verb->flags & TAKES_CLIENT) != 0 &&
                     strncasecmp(word, CLIENT_PREFIX, strlen(CLIENT_PREFIX)) == 0;
    const char *name = is_client ? word + strlen(CLIENT_PREFIX) : word;
    size_t size = is_client ? sizeof order->client : sizeof order->node;
    if (*name != '\0' &&
        snprintf(is_client ? order->client : order->node, size, "%s", name) < (int)size)
        return true;
    if (is_client)
        return FAIL(failure, "write " CLIENT_PREFIX "NAME, with a name of up to %d bytes",
                    CLIENT_NAME_MAX);
    return FAIL(failure, "unknown node '%s': nodes are named n1, n2 and so on", word);
}

bool order_parse(struct order *order, const char *const *words, size_t count,
                 struct failure *failure)
{
    const struct verb *verb = count > 0 ? find_verb(words[0]) : NULL;
    if (verb == NULL)
        return FAIL(failure, "unknown order '%s'", count > 0 ? words[0] : "");
    *order = (struct order){.verb = verb};
    if (count - 1 < verb->least || count - 1 > verb->most)
        return FAIL(failure, "%s arguments: write `%s %s`",
                    count - 1 < verb->least ? "missing" : "too many", verb->name, verb->operands);
    for (size_t i = 0, len = 0; i < count; i++, len = strlen(order->text))
        snprintf(order->text + len, sizeof order->text - len, "%s%s", i > 0 ? " " : "", words[i]);
    size_t next = 1;
    if ((verb->flags & TAKES_NODE) != 0 && count > 1 && !parse_whom(order, words[next++], failure))
        return false;
    return next == count || verb->parse(order, words + next, count - next, failure);
}

static bool suits(const struct verb *verb, const struct node *node, struct failure *failure)
{
    if (node->kind == NODE_SENTINEL && (verb->flags & SUITS_SENTINELS) == 0)
        return FAIL(failure, "%s applies to data nodes, and %s is a Sentinel", verb->name,
                    node->name);
    if (node->kind == NODE_ETCD && (verb->flags & SUITS_ETCD) == 0)
        return FAIL(failure, "%s applies to data nodes, and %s is a member of etcd", verb->name,
                    node->name);
    if (!node->lab->traced_a_link && (verb->flags & NEEDS_RELAY) != 0)
        return FAIL(failure, "%s",
                    node->lab->node_count == 1
                        ? "this lab has no replicas, and so no links"
                        : "link faults need a kernel with sock_diag, to tell whose link is whose");
    return true;
}

static bool resolve(struct request *request)
{
    const struct verb *verb = request->order->verb;
    request->nodes = lab_find_nodes(request->lab, request->whom, request->failure);
    if (request->nodes == 0)
        return false;
    bool is_group = lab_is_group(request->whom);
    if (is_group && (verb->flags & TAKES_GROUP) == 0)
        return FAIL(request->failure, "%s takes one node, not '%s'", verb->name, request->whom);
    bool has_process = false;
    for (EACH_PROCESS(node, request->lab)) {
        if (!request_names(request, node))
            continue;
        if (!suits(verb, node, request->failure))
            return false;
        has_process = has_process || node->pid != 0;
        if (!is_group) {
            request->node = node;
            request->whom = node->name;
        }
    }
    return has_process || (verb->flags & NEEDS_PROCESS) == 0 ||
           FAIL(request->failure, "%s is down: `restart %s` starts it", request->whom,
                request->whom);
}

static bool run_for_each(struct request request)
{
    const struct verb *verb = request.order->verb;
    for (EACH_PROCESS(node, request.lab)) {
        request.node = node;
        request.whom = node->name;
        if (request_names(&request, node) && (node->pid != 0 || !(verb->flags & NEEDS_PROCESS)) &&
            !verb->run(&request))
            return false;
    }
    return true;
}

bool order_run(struct lab *lab, const struct order *order, struct failure *failure)
{
    const struct verb *verb = order->verb;
    supervisor_refresh(lab);
    struct request request = {.lab = lab, .order = order, .whom = order->node, .failure = failure};
    if (order->node[0] != '\0' && !resolve(&request))
        return false;
    if (!((verb->flags & FOR_EACH) != 0 ? run_for_each(request) : verb->run(&request)))
        return false;
    if ((verb->flags & ENDS_PROCESS) != 0)
        supervisor_review(lab);
    return (verb->flags & AWAITS_REPLICAS) == 0 || catch_up_await(lab, request.node, failure);
}

void order_print_help(const char *verb_name)
{
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct verb *verb = tables[i]; verb->name != NULL; verb++)
            if (verb_name == NULL || verb == find_verb(verb_name))
                printf("  %s %-*s %s\n", verb->name, HELP_COLUMNS - (int)strlen(verb->name),
                       verb->operands, verb->help);
}
