#include "tools/lab/discovery/query.h"

#include "tools/lab/base/loopback.h"

#include <stdio.h>

struct query {
    struct lab *lab;
    struct control *control;
};

struct sentinel_address discovery_address_of(const struct node *node)
{
    return (struct sentinel_address){SLICE(LOOPBACK), node->port};
}

static struct sentinel_node describe_node(const struct node *node, bool is_usable)
{
    const struct node *upstream = lab_upstream_of(node);
    struct sentinel_node described = {
        .address = discovery_address_of(node),
        .is_down = !is_usable,
        .is_disconnected = node->pid == 0,
        .reports_primary = node->report.role == ROLE_PRIMARY,
        .upstream = discovery_address_of(upstream != NULL ? upstream : node->lab->primary),
        .link_is_up = node->report.link_up,
        .priority = node->report.priority,
        .offset = node->report.offset,
    };
    snprintf(described.run_id, sizeof described.run_id, "%.40s", node->report.run_id);
    return described;
}

static const char *name_of(void *context, size_t index)
{
    (void)index;
    return ((const struct query *)context)->lab->options.name;
}

static void describe(void *context, size_t index, struct sentinel_service *service)
{
    (void)index;
    struct lab *lab = ((const struct query *)context)->lab;
    service->primary = describe_node(lab->primary, lab->primary->pid != 0);
    for (EACH_NODE(node, lab))
        if (node != lab->primary && node->shard == 0)
            *BUFFER_PUSH(&service->replicas, struct sentinel_node) =
                describe_node(node, node_is_running(node) && node->report.role == ROLE_REPLICA);
}

static void order_failover(void *context, struct reply *out)
{
    const struct query *query = context;
    struct failure failure;
    json_t *words = json_pack("[s]", "failover");
    if (query->lab->node_count == 1)
        reply_error(out, "NOGOODSLAVE No suitable replica to promote");
    else if (control_submit(query->control, words, &failure))
        reply_ok(out);
    else
        reply_errorf(out, "ERR %s", failure.text);
    json_decref(words);
}

void discovery_query(struct lab *lab, struct control *control, const struct slice *argv,
                     size_t argc, struct reply *out)
{
    struct query query = {lab, control};
    struct sentinel_source source = {&query, 1, name_of, describe, order_failover};
    sentinel_answer(&source, argv, argc, out);
}
