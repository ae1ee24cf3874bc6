#include "tools/ctl/survey/node.h"

#include "proto/memory.h"
#include "tools/common/text.h"

struct node *node_create(const struct endpoint *endpoint)
{
    struct node *node = memory_zeroed(1, sizeof *node);
    node->endpoint = *endpoint;
    if (endpoint->socket != NULL)
        snprintf(node->name, sizeof node->name, "%s", endpoint->socket);
    else
        snprintf(node->name, sizeof node->name, "%s:%d", endpoint->host, endpoint->port);
    return node;
}

void node_destroy(struct node *node)
{
    free(node->info);
    free(node);
}

static void read_move(struct move_report *move, const redisReply *reply)
{
    for (size_t i = 0; reply->type == REDIS_REPLY_ARRAY && i + 1 < reply->elements; i += 2) {
        struct slice name = {reply->element[i]->str, reply->element[i]->len};
        const redisReply *value = reply->element[i + 1];
        const char *text = value->str != NULL ? value->str : "";
        if (slice_is(name, "state"))
            snprintf(move->state, sizeof move->state, "%s", text);
        else if (slice_is(name, "target"))
            snprintf(move->target, sizeof move->target, "%s", text);
        else if (slice_is(name, "keys_sent"))
            move->keys_sent = value->integer;
        else if (slice_is(name, "keys_total"))
            move->keys_total = value->integer;
        else if (slice_is(name, "is_target_saving"))
            move->is_target_saving = value->integer != 0;
        else if (slice_is(name, "error"))
            failure_set(&move->error, "%s", text);
    }
}

bool node_refresh(struct node *node, struct connection *connection)
{
    free(node->info);
    node->info = connection_info(connection);
    node->move = (struct move_report){0};
    if (node->info == NULL) {
        node->silence = connection->failure;
        return false;
    }
    if (node_is_primary(node) && node_says(node, "cluster_enabled", "1")) {
        redisReply *reply = connection_call(connection, "LAPSE.SLOTS STATUS");
        if (reply != NULL)
            read_move(&node->move, reply);
        freeReplyObject(reply);
    }
    return true;
}

bool node_probe(struct node *node, const struct ctl *ctl)
{
    struct connection connection;
    connection_open(&connection, ctl, &node->endpoint);
    bool has_answered = node_refresh(node, &connection);
    connection_close(&connection);
    return has_answered;
}

bool node_fail(const struct node *node, struct ctl *ctl, const struct connection *connection)
{
    return STOP(ctl, "%s: %s", node->name, connection->failure.text);
}

bool node_connect(const struct node *node, struct ctl *ctl, struct connection *connection)
{
    return connection_open(connection, ctl, &node->endpoint) || node_fail(node, ctl, connection);
}

struct slice node_text(const struct node *node, const char *field)
{
    struct slice value = info_field(node->info != NULL ? node->info : "", field);
    return value.data != NULL ? value : SLICE("");
}

bool node_says(const struct node *node, const char *field, const char *value)
{
    return slice_equal(node_text(node, field), slice_of(value));
}

int64_t node_number(const struct node *node, const char *field, int64_t absent)
{
    return node->info != NULL ? info_integer(node->info, field, absent) : absent;
}

int64_t node_key_count(const struct node *node)
{
    int64_t count = 0;
    for (const char *at = node->info; at != NULL && (at = strstr(at, "\ndb")) != NULL; at++) {
        const char *number = at + 3 + strspn(at + 3, "0123456789");
        if (strncmp(number, ":keys=", strlen(":keys=")) == 0)
            count += strtoll(number + strlen(":keys="), NULL, 10);
    }
    return count;
}

bool node_is_primary(const struct node *node)
{
    return node_says(node, "role", "master");
}

bool node_serves(const struct node *node)
{
    return node_is_primary(node) && !node_says(node, "loading", "1") &&
           !node_says(node, "recovery_state", "recovering") &&
           !node_says(node, "recovery_state", "waiting-for-replicas") &&
           (!node_says(node, "coordinator_enabled", "1") || node_says(node, "is_serving", "1"));
}

bool node_follows(const struct node *node)
{
    return node_says(node, "master_link_status", "up");
}

bool node_is_fenced(const struct node *node)
{
    return node_says(node, "membership_state", "fenced");
}

bool node_is_moving_slots(const struct node *node)
{
    return strcmp(node->move.state, "copying") == 0 || strcmp(node->move.state, "committing") == 0;
}

static bool address_from(struct slice host, struct slice port, struct endpoint *endpoint)
{
    struct buffer text = {0};
    buffer_printf(&text, "%.*s:%.*s", SLICE_FORMAT(host), SLICE_FORMAT(port));
    bool is_valid = endpoint_parse(buffer_slice(&text), endpoint);
    buffer_free(&text);
    return is_valid;
}

bool node_upstream_address(const struct node *node, struct endpoint *endpoint)
{
    return address_from(node_text(node, "master_host"), node_text(node, "master_port"), endpoint);
}

/* From a line such as ip=10.0.0.1,port=6379. */
static struct slice value_in(struct slice line, const char *label)
{
    const char *start = memmem(line.data, line.len, label, strlen(label));
    if (start == NULL)
        return SLICE("");
    start += strlen(label);
    return (struct slice){start, strcspn(start, ",\r\n")};
}

bool node_replica_address(const struct node *node, size_t index, struct endpoint *endpoint)
{
    char field[32];
    snprintf(field, sizeof field, "slave%zu", index);
    struct slice line = node_text(node, field);
    return address_from(value_in(line, "ip="), value_in(line, ",port="), endpoint);
}
