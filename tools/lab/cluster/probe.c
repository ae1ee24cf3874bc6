#include "tools/lab/cluster/probe.h"

#include "tools/common/duration.h"
#include "tools/common/text.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    RESPONSIVE_MS = 2000,
    REFRESH_TIMEOUT_MS = 1000,
    COMMAND_TIMEOUT_MS = 5000
};

/* The number after `label` in a value such as "keys=5,expires=2". */
static int64_t number_after(struct slice value, const char *label)
{
    const char *at = value.len > 0 ? memmem(value.data, value.len, label, strlen(label)) : NULL;
    return at != NULL ? strtoll(at + strlen(label), NULL, 10) : 0;
}

static int64_t sum_over_databases(const char *info, const char *label)
{
    int64_t sum = 0;
    for (const char *line = info; (line = strstr(line, "\ndb")) != NULL; line++)
        sum += number_after((struct slice){line + 1, strcspn(line + 1, "\r\n")}, label);
    return sum;
}

static int64_t count_online_replicas(const char *info)
{
    int64_t count = 0;
    for (const char *at = info; (at = strstr(at, ",state=online")) != NULL; at++)
        count++;
    return count;
}

/* Redis has no count, but as a primary it estimates a share from its own sampling. */
static int64_t read_overdue_keys(const char *info, enum role role)
{
    struct slice percent = info_field(info, "expired_stale_perc");
    int64_t estimate = -1;
    if (percent.data != NULL && role == ROLE_PRIMARY)
        estimate = (int64_t)(strtod(percent.data, NULL) / 100 *
                             (double)sum_over_databases(info, "expires="));
    return info_integer(info, "overdue_keys", estimate);
}

static void record_offset(struct lab *lab, const struct report *primary)
{
    const struct offset_mark *last = &lab->marks[(lab->mark_count - 1) % OFFSET_MARKS];
    if (lab->mark_count > 0 && primary->offset == last->offset)
        return;
    if (lab->mark_count > 0 && primary->offset < last->offset)
        lab->mark_count = 0;
    lab->marks[lab->mark_count++ % OFFSET_MARKS] =
        (struct offset_mark){primary->received_ms, primary->offset};
}

/* For servers that do not know their lag: how long the primary has been seen ahead. */
static int64_t lag_from_offsets(const struct lab *lab, const struct report *replica)
{
    size_t first = lab->mark_count > OFFSET_MARKS ? lab->mark_count - OFFSET_MARKS : 0;
    for (size_t i = first; i < lab->mark_count; i++)
        if (lab->marks[i % OFFSET_MARKS].offset > replica->offset)
            return replica->received_ms - lab->marks[i % OFFSET_MARKS].seen_ms;
    return replica->link_up ? 0 : -1;
}

static void read_text(char *room, size_t size, struct slice value)
{
    value.len = value.len < size ? value.len : size - 1;
    *slice_copy_to(room, value) = '\0';
}

#define READ_TEXT(array, info, name) read_text(array, sizeof(array), info_field(info, name))

static void read_membership(struct membership *membership, const char *info)
{
    membership->epoch = info_integer(info, "epoch", 0);
    membership->is_serving = info_integer(info, "is_serving", 0) == 1;
    membership->in_sync = info_integer(info, "in_sync", 0) == 1;
    READ_TEXT(membership->state, info, "membership_state");
    READ_TEXT(membership->coordinator_status, info, "coordinator_status");
    READ_TEXT(membership->trouble, info, "trouble");
}

static void read_data_node(struct node *node, const char *info)
{
    struct report *report = &node->report;
    struct slice handover = info_field(info, "master_failover_state");
    report->role = slice_is(info_field(info, "role"), "master") ? ROLE_PRIMARY : ROLE_REPLICA;
    report->handing_over = handover.data != NULL && !slice_is(handover, "no-failover");
    report->offset = info_integer(info, "master_repl_offset", 0);
    report->keys = sum_over_databases(info, "keys=");
    report->overdue_keys = read_overdue_keys(info, report->role);
    report->commands = info_integer(info, "total_commands_processed", 0);
    report->replicas = count_online_replicas(info);
    if (node->lab->options.etcd)
        read_membership(&report->membership, info);
    if (report->role == ROLE_PRIMARY) {
        if (node == node->lab->primary)
            record_offset(node->lab, report);
        return;
    }
    report->upstream_port = (int)info_integer(info, "master_port", 0);
    report->link_up = slice_is(info_field(info, "master_link_status"), "up") &&
                      info_integer(info, "master_sync_in_progress", 0) == 0;
    report->offset = info_integer(info, "slave_repl_offset", 0);
    report->priority = info_integer(info, "slave_priority", 100);
    report->lag_ms = info_integer(info, "replica_lag_ms", lag_from_offsets(node->lab, report));
}

static void read_sentinel(struct report *report, const char *info)
{
    struct slice service = info_field(info, "master0");
    report->upstream_port = (int)number_after(service, ":");
    report->replicas = number_after(service, "slaves=");
    report->sentinels = number_after(service, "sentinels=");
}

static void on_info(redisAsyncContext *connection, void *answer, void *context)
{
    (void)connection;
    struct node *node = context;
    const redisReply *reply = answer;
    node->probes_pending--;
    if (reply == NULL || reply->type != REDIS_REPLY_STRING)
        return;
    node->report = (struct report){.received_ms = monotonic_ms(),
                                   .pid = info_integer(reply->str, "process_id", -1)};
    READ_TEXT(node->report.run_id, reply->str, "run_id");
    READ_TEXT(node->report.history_id, reply->str, "master_replid");
    if (node->kind == NODE_SENTINEL)
        read_sentinel(&node->report, reply->str);
    else
        read_data_node(node, reply->str);
}

static void on_slots(redisAsyncContext *connection, void *answer, void *context)
{
    (void)connection;
    struct node *node = context;
    const redisReply *ranges = answer;
    if (ranges == NULL || ranges->type != REDIS_REPLY_ARRAY)
        return;
    memset(node->slot_owners, SHARDS_MAX, SLOT_COUNT);
    for (size_t i = 0; i < ranges->elements; i++) {
        redisReply *const *range = ranges->element[i]->element;
        const struct node *owner = lab_node_at(node->lab, range[2]->element[1]->integer);
        if (owner != NULL)
            memset(node->slot_owners + range[0]->integer, (int)owner->shard,
                   (size_t)(range[1]->integer - range[0]->integer + 1));
    }
}

static void send_probe(struct node *node)
{
    if (node->lab->options.shards > 0)
        channel_send(&node->channel, on_slots, node, "CLUSTER SLOTS");
    node->probes_pending++;
    channel_send(&node->channel, on_info, node, "INFO");
}

void probe_start(struct node *node)
{
    if (node->kind != NODE_ETCD && node_is_running(node) && node->probes_pending == 0)
        send_probe(node);
}

bool probe_is_responsive(const struct node *node)
{
    return node_is_running(node) &&
           (node->probes_pending == 0 || monotonic_ms() - node->report.received_ms < RESPONSIVE_MS);
}

static void refresh(struct lab *lab, struct node *first, size_t count)
{
    int64_t deadline_ms = monotonic_ms() + REFRESH_TIMEOUT_MS;
    bool asked[COUNT_OF(lab->nodes)];
    for (size_t i = 0; i < count; i++)
        if ((asked[i] = first[i].kind != NODE_ETCD && probe_is_responsive(&first[i])))
            send_probe(&first[i]);
    for (size_t i = 0; i < count; i++)
        while (asked[i] && first[i].probes_pending > 0 && monotonic_ms() < deadline_ms)
            lab_turn(lab);
}

void probe_refresh(struct node *node)
{
    refresh(node->lab, node, 1);
}

void probe_refresh_all(struct lab *lab)
{
    refresh(lab, lab->nodes, PROCESSES_MAX);
}

struct outcome {
    const struct node *node;
    struct failure *failure;
    probe_reply_fn *take;
    void *context;
    bool known;
    bool succeeded;
};

static void on_reply(redisAsyncContext *connection, void *answer, void *context)
{
    (void)connection;
    struct outcome *outcome = context;
    const redisReply *reply = answer;
    outcome->known = true;
    outcome->succeeded = reply != NULL && reply->type != REDIS_REPLY_ERROR;
    if (reply == NULL)
        failure_set(outcome->failure, "%s does not answer", outcome->node->name);
    else if (!outcome->succeeded)
        failure_set(outcome->failure, "%s answered: %s", outcome->node->name, reply->str);
    else if (outcome->take != NULL)
        outcome->take(outcome->context, reply);
}

bool probe_query(struct node *node, probe_reply_fn *take, void *context, struct failure *failure,
                 const char *format, ...)
{
    if (!node_is_running(node))
        return FAIL(failure, "%s is %s", node->name, node->paused ? "paused" : "down");
    struct outcome outcome = {.node = node, .failure = failure, .take = take, .context = context};
    va_list arguments;
    va_start(arguments, format);
    channel_vsend(&node->channel, on_reply, &outcome, format, arguments);
    va_end(arguments);
    int64_t deadline_ms = monotonic_ms() + COMMAND_TIMEOUT_MS;
    while (!outcome.known && monotonic_ms() < deadline_ms)
        lab_turn(node->lab);
    if (!outcome.known)
        channel_close(&node->channel);
    return outcome.succeeded;
}
