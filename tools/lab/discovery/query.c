#include "tools/lab/discovery/query.h"

#include "tools/lab/base/loopback.h"

#include <stdio.h>

static void pair(struct reply *out, const char *name, const char *value)
{
    reply_text(out, name);
    reply_text(out, value);
}

static void number_pair(struct reply *out, const char *name, int64_t value)
{
    reply_text(out, name);
    reply_bulk_integer(out, value);
}

enum {
    COMMON_PAIRS = 5
};

static void common_pairs(struct reply *out, const struct node *node, const char *role, bool usable)
{
    pair(out, "ip", LOOPBACK);
    number_pair(out, "port", node->port);
    pair(out, "runid", node->report.run_id);
    pair(out, "role-reported", node->report.role == ROLE_PRIMARY ? "master" : "slave");
    char flags[32];
    snprintf(flags, sizeof flags, "%s%s%s", usable ? "" : "s_down,", role,
             node->pid != 0 ? "" : ",disconnected");
    pair(out, "flags", flags);
}

static void describe_primary(struct reply *out, const struct lab *lab)
{
    reply_map(out, COMMON_PAIRS + 4);
    pair(out, "name", lab->options.name);
    common_pairs(out, lab->primary, "master", lab->primary->pid != 0);
    number_pair(out, "num-slaves", (int64_t)lab->node_count - 1);
    number_pair(out, "num-other-sentinels", 0);
    number_pair(out, "quorum", 1);
}

static void describe_replica(struct reply *out, const struct node *node)
{
    const struct node *upstream = lab_upstream_of(node);
    reply_map(out, COMMON_PAIRS + 6);
    char name[32];
    snprintf(name, sizeof name, LOOPBACK ":%d", node->port);
    pair(out, "name", name);
    common_pairs(out, node, "slave", node_is_running(node) && node->report.role == ROLE_REPLICA);
    pair(out, "master-link-status", node->report.link_up ? "ok" : "err");
    pair(out, "master-host", LOOPBACK);
    number_pair(out, "master-port", (upstream != NULL ? upstream : node->lab->primary)->port);
    number_pair(out, "slave-priority", node->report.priority);
    number_pair(out, "slave-repl-offset", node->report.offset);
}

static void list_replicas(struct lab *lab, struct reply *out)
{
    reply_array(out, lab->node_count - 1);
    for (EACH_NODE(node, lab))
        if (node != lab->primary)
            describe_replica(out, node);
}

static void order_failover(const struct lab *lab, struct control *control, struct reply *out)
{
    struct failure failure;
    json_t *words = json_pack("[s]", "failover");
    if (lab->node_count == 1)
        reply_error(out, "NOGOODSLAVE No suitable replica to promote");
    else if (control_submit(control, words, &failure))
        reply_ok(out);
    else
        reply_errorf(out, "ERR %s", failure.text);
    json_decref(words);
}

void discovery_query(struct lab *lab, struct control *control, struct slice query,
                     struct slice service, struct reply *out)
{
    bool is_ours = slice_equal(service, slice_of(lab->options.name));
    bool asks_address =
        slice_is(query, "get-master-addr-by-name") || slice_is(query, "get-primary-addr-by-name");
    if (slice_is(query, "masters") || slice_is(query, "primaries")) {
        reply_array(out, 1);
        describe_primary(out, lab);
    } else if (asks_address && is_ours) {
        reply_array(out, 2);
        reply_text(out, LOOPBACK);
        reply_bulk_integer(out, lab->primary->port);
    } else if (asks_address) {
        reply_null_array(out);
    } else if (service.len > 0 && !is_ours) {
        reply_error(out, "ERR No such master with that name");
    } else if (is_ours && (slice_is(query, "master") || slice_is(query, "primary"))) {
        describe_primary(out, lab);
    } else if (is_ours && (slice_is(query, "replicas") || slice_is(query, "slaves"))) {
        list_replicas(lab, out);
    } else if (is_ours && slice_is(query, "sentinels")) {
        reply_array(out, 0);
    } else if (is_ours && slice_is(query, "ckquorum")) {
        reply_status(out, "OK 1 usable Sentinels");
    } else if (is_ours && slice_is(query, "failover")) {
        order_failover(lab, control, out);
    } else {
        reply_errorf(out, "ERR unknown subcommand or wrong number of arguments for '%.*s'",
                     SLICE_FORMAT(query));
    }
}
