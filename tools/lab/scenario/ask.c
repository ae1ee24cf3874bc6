#include "tools/lab/scenario/ask.h"

#include "tools/common/duration.h"
#include "tools/common/text.h"
#include "tools/lab/cluster/status.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    REPLY_TIMEOUT_MS = 30000,
    RETRY_MS = 10,
    PIPELINE = 1000,
    PING_GAP_US = 200
};

void fixture_name_ports(struct fixture *fixture)
{
    if (fixture->variables == NULL)
        fixture->variables = json_object();
    const json_t *nodes = json_object_get(fixture->harness.status, "nodes");
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        char name[32];
        snprintf(name, sizeof name, "%s_port", status_text(node, "name"));
        json_object_set_new(fixture->variables, name,
                            json_sprintf("%" PRId64, status_number(node, "link_port")));
    }
}

void fixture_close(struct fixture *fixture)
{
    for (size_t i = 0; i < COUNT_OF(fixture->clients); i++) {
        client_close(&fixture->clients[i]);
        fixture->clients[i].port = 0;
    }
    json_decref(fixture->variables);
    fixture->variables = NULL;
}

const json_t *fixture_find(struct fixture *fixture, const char *name, struct failure *failure)
{
    bool means_primary = status_means_primary(name);
    if (means_primary && !harness_refresh(&fixture->harness, failure))
        return NULL;
    const json_t *node = status_find_node(fixture->harness.status, name);
    if (node == NULL && means_primary)
        failure_set(failure, "there is no primary");
    else if (node == NULL)
        failure_set(failure, "unknown node '%s': this lab has n1 to n%zu", name,
                    json_array_size(json_object_get(fixture->harness.status, "nodes")));
    return node;
}

struct client *fixture_client(struct fixture *fixture, const json_t *node)
{
    const char *name = status_text(node, "name");
    struct client *client =
        &fixture->clients[(*name == 'n' ? 0 : NODES_MAX) + strtol(name + 1, NULL, 10) - 1];
    struct client fresh = status_client(fixture->harness.status, node, REPLY_TIMEOUT_MS);
    if (client->port != fresh.port) {
        client_close(client);
        *client = fresh;
    }
    return client;
}

static void outcome_set_text(struct outcome *outcome, struct slice text)
{
    *outcome = (struct outcome){.text = outcome->text, .is_nil = text.data == NULL};
    outcome->text.len = 0;
    buffer_append(&outcome->text, text.data != NULL ? text : SLICE("(nil)"));
}

void outcome_set(struct outcome *outcome, redisReply *reply)
{
    outcome_set_text(outcome, reply != NULL ? SLICE("") : SLICE("(error) no reply"));
    outcome->is_error = reply == NULL || reply->type == REDIS_REPLY_ERROR;
    if (reply == NULL)
        return;
    outcome->is_string = reply->type == REDIS_REPLY_STRING;
    outcome->is_nil = reply->type == REDIS_REPLY_NIL;
    text_append_reply(&outcome->text, reply);
    freeReplyObject(reply);
}

static bool send_command(struct fixture *fixture, const struct step *step, redisContext *connection,
                         struct failure *failure)
{
    struct buffer bytes = {0};
    struct buffer lengths = {0};
    struct buffer starts = {0};
    bool expanded = true;
    size_t count = step->body.count - 1;
    for (size_t i = 0; expanded && i < count; i++) {
        size_t before = bytes.len;
        expanded = word_expand(&step->body.words[i + 1], fixture->variables, &bytes, failure);
        *BUFFER_PUSH(&lengths, size_t) = bytes.len - before;
    }
    const char *start = text_of(&bytes);
    for (size_t i = 0; i < BUFFER_COUNT(&lengths, size_t); i++) {
        *BUFFER_PUSH(&starts, const char *) = start;
        start += BUFFER_ITEMS(&lengths, size_t)[i];
    }
    if (expanded && connection != NULL)
        redisAppendCommandArgv(connection, (int)count, BUFFER_ITEMS(&starts, const char *),
                               BUFFER_ITEMS(&lengths, size_t));
    buffer_free(&bytes);
    buffer_free(&lengths);
    buffer_free(&starts);
    return expanded;
}

static void set_counter(struct fixture *fixture, const struct step *step, int64_t value)
{
    if (step->repeat_count > 0)
        json_object_set_new(fixture->variables, "i", json_sprintf("%" PRId64, value));
}

static bool ask_command(struct fixture *fixture, const struct step *step, struct client *client,
                        struct outcome *outcome, bool *holds, struct failure *failure)
{
    int64_t total = step->repeat_count > 0 ? step->repeat_count : 1;
    *holds = true;
    for (int64_t first = 1; first <= total && *holds; first += PIPELINE) {
        int64_t last = first + PIPELINE - 1 < total ? first + PIPELINE - 1 : total;
        redisContext *connection = client_connection(client);
        for (int64_t i = first; i <= last; i++) {
            set_counter(fixture, step, i);
            if (!send_command(fixture, step, connection, failure))
                return false;
        }
        for (int64_t i = first; i <= last; i++) {
            redisReply *reply = client_receive(client);
            if (!*holds) {
                freeReplyObject(reply);
                continue;
            }
            set_counter(fixture, step, i);
            outcome_set(outcome, reply);
            if (!expectation_check(step->expected, outcome, fixture->variables, holds, failure))
                return false;
        }
    }
    return true;
}

static void ask_info(struct client *client, const char *field, struct outcome *outcome)
{
    redisReply *reply = client_call(client, "INFO");
    if (reply == NULL || reply->type != REDIS_REPLY_STRING) {
        outcome_set(outcome, reply);
        return;
    }
    outcome_set_text(outcome, info_field(reply->str, field));
    freeReplyObject(reply);
}

static int compare_round_trips(const void *left, const void *right)
{
    int64_t difference = *(const int64_t *)left - *(const int64_t *)right;
    return (difference > 0) - (difference < 0);
}

static void ask_latency(struct client *client, int64_t length_ms, struct outcome *outcome)
{
    struct buffer round_trips = {0};
    int64_t end_us = monotonic_us() + length_ms * 1000;
    do {
        int64_t sent_us = monotonic_us();
        /* Not PING, which a node that refuses reads refuses too. */
        outcome_set(outcome, client_call(client, "ECHO ."));
        *BUFFER_PUSH(&round_trips, int64_t) = monotonic_us() - sent_us;
        sleep_until_us(monotonic_us() + PING_GAP_US);
    } while (!outcome->is_error && monotonic_us() < end_us);
    int64_t *round_trips_us = BUFFER_ITEMS(&round_trips, int64_t);
    size_t count = BUFFER_COUNT(&round_trips, int64_t);
    qsort(round_trips_us, count, sizeof *round_trips_us, compare_round_trips);
    int64_t typical_us = round_trips_us[count * 99 / 100];
    if (!outcome->is_error) {
        outcome_set_text(outcome, SLICE(""));
        buffer_printf(&outcome->text, "p99 %.2f ms, worst %.2f ms", (double)typical_us / 1000,
                      (double)round_trips_us[count - 1] / 1000);
    }
    buffer_free(&round_trips);
}

static bool ask_once(struct fixture *fixture, const struct step *step, struct outcome *outcome,
                     bool *holds, struct failure *failure)
{
    const struct word *words = step->body.words;
    if (step->kind == STEP_ROLE && !harness_refresh(&fixture->harness, failure))
        return false;
    const json_t *node = fixture_find(fixture, words[step->kind != STEP_COMMAND].text, failure);
    if (node == NULL)
        return false;
    struct client *client = fixture_client(fixture, node);
    if (step->kind == STEP_COMMAND)
        return ask_command(fixture, step, client, outcome, holds, failure);
    if (step->kind == STEP_INFO)
        ask_info(client, words[2].text, outcome);
    else if (step->kind == STEP_LATENCY)
        ask_latency(client, step->length_ms, outcome);
    else
        outcome_set_text(outcome, slice_of(status_text(node, "role")));
    return expectation_check(step->expected, outcome, fixture->variables, holds, failure);
}

bool fixture_ask(struct fixture *fixture, const struct step *step, struct outcome *outcome,
                 bool *holds, struct failure *failure)
{
    int64_t deadline_ms = monotonic_ms() + step->within_ms;
    for (;;) {
        bool asked = ask_once(fixture, step, outcome, holds, failure);
        /* Under `eventually`, the primary may be yet to be elected. */
        bool may_change =
            asked || status_means_primary(step->body.words[step->kind != STEP_COMMAND].text);
        if ((asked && *holds) || !may_change || monotonic_ms() >= deadline_ms)
            return asked;
        sleep_ms(RETRY_MS);
    }
}
