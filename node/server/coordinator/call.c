#include "node/server/coordinator/call.h"

#include "node/server/coordinator/fields.h"
#include "proto/memory.h"

#include <ctype.h>

enum {
    QUOTED_MAX = 200
};

/* By their text, since the codes differ among etcd's versions and say less. */
static const struct {
    const char *part;
    enum call_fault fault;
    const char *advice;
} known_errors[] = {
    {"user name is empty", FAULT_LOGIN, "set coordinator-user and coordinator-password"},
    {"invalid auth token", FAULT_LOGIN, NULL},
    {"auth store is old", FAULT_LOGIN, NULL},
    {"authentication failed", FAULT_REFUSED, "check coordinator-user and coordinator-password"},
    {"permission denied", FAULT_REFUSED,
     "coordinator-user must be allowed to read and write under coordinator-prefix"},
    {"CommonName", FAULT_REFUSED,
     "with authentication on, coordinator-cert-file must have no common name"},
    {"space exceeded", FAULT_REFUSED, "compact and defragment etcd, then disarm its alarm"},
    {"too many operations", FAULT_REFUSED, "raise etcd's --max-txn-ops"},
    {"too large", FAULT_REFUSED, "raise etcd's --max-request-bytes"},
    {"no leader", FAULT_UNAVAILABLE, "most of etcd's members must be up and reach each other"},
    {"SSL certificate", FAULT_UNAVAILABLE, "check coordinator-ca-cert-file"},
    {"private key", FAULT_UNAVAILABLE, "coordinator-key-file must fit, and have no passphrase"},
    {" alert ", FAULT_UNAVAILABLE, "check coordinator-cert-file and coordinator-key-file"},
};

/* It comes from another machine, and goes into the log and INFO. */
static void append_printable(struct buffer *problem, struct slice text)
{
    while (text.len > 0 && isspace((unsigned char)text.data[text.len - 1]))
        text.len--;
    for (size_t i = 0; i < text.len && i < QUOTED_MAX; i++)
        buffer_append_byte(problem,
                           text.data[i] >= ' ' && text.data[i] <= '~' ? text.data[i] : '?');
}

static enum call_fault explain_error(struct slice error, struct buffer *problem)
{
    append_printable(problem, error);
    for (size_t i = 0; i < COUNT_OF(known_errors); i++) {
        const char *part = known_errors[i].part;
        if (memmem(error.data, error.len, part, strlen(part)) == NULL)
            continue;
        if (known_errors[i].advice != NULL)
            buffer_printf(problem, " (%s)", known_errors[i].advice);
        return known_errors[i].fault;
    }
    return FAULT_UNAVAILABLE;
}

/* In a stream, each answer or error is wrapped in an object. */
static json_t *unwrap(json_t *json, const char *name)
{
    json_t *inner = json_object_get(json, name);
    return json_is_object(inner) ? inner : json;
}

static const char *error_in(json_t *json)
{
    json_t *result = unwrap(json, "result");
    if (!json_is_true(json_object_get(result, "canceled")))
        return json_string_value(json_object_get(unwrap(json, "error"), "message"));
    const char *reason = json_string_value(json_object_get(result, "cancel_reason"));
    return reason != NULL ? reason : "its history was compacted";
}

static enum call_fault find_fault(const struct transfer_result *result, json_t *json,
                                  struct buffer *problem)
{
    const char *error = error_in(json);
    if (error != NULL)
        return explain_error(slice_of(error), problem);
    if (result->failure != NULL) {
        explain_error(slice_of(result->failure), problem);
        return result->has_timed_out ? FAULT_TIMEOUT : FAULT_UNAVAILABLE;
    }
    if (result->status == 200 &&
        field_number(json_object_get(unwrap(json, "result"), "header"), "cluster_id") != 0)
        return FAULT_NONE;
    if (result->status == 400 && result->body.len > 0)
        return explain_error(result->body, problem);
    if (result->status == 200 && result->body.len == 0)
        buffer_printf(problem, "it ended its answer");
    else
        buffer_printf(problem, "it is not etcd's client port: it answers with %sHTTP status %ld",
                      result->status / 100 == 3 ? "a redirect, " : "", result->status);
    return FAULT_UNAVAILABLE;
}

static void on_result(void *context, const struct transfer_result *result)
{
    struct gateway_call *call = context;
    json_t *json = json_loadb(result->body.data, result->body.len, 0, NULL);
    struct buffer problem = {0};
    struct call_answer answer = {.fault = find_fault(result, json, &problem),
                                 .local_host = result->local_host != NULL ? result->local_host : "",
                                 .was_sent = result->was_sent};
    buffer_append_byte(&problem, '\0');
    answer.problem = problem.data;
    if (result->is_last)
        call->transfer = NULL;
    if (answer.fault == FAULT_NONE) {
        answer.json = unwrap(json, "result");
        const json_t *header = json_object_get(answer.json, "header");
        answer.cluster_id = field_number(header, "cluster_id");
        answer.term = field_number(header, "raft_term");
        answer.revision = field_revision(header, "revision");
    } else {
        call_cancel(call);
    }
    call->report(call, &answer);
    buffer_free(&problem);
    json_decref(json);
}

void call_start(struct gateway_call *call, struct call_target target, const char *path,
                json_t *body, long timeout_ms)
{
    struct buffer url = {0};
    struct buffer authorization = {0};
    buffer_printf(&url, "%s/v3/%s", target.url, path);
    if (target.token != NULL)
        buffer_printf(&authorization, "Authorization: %s", target.token);
    /* With the second, a member without a leader fails calls at once and ends its watches. */
    const char *headers[] = {"Content-Type: application/json", "Grpc-Metadata-Hasleader: true",
                             authorization.data, NULL};
    char *text = json_dumps(body, JSON_COMPACT);
    if (text == NULL)
        memory_exhausted(0);
    call->transfer = transfer_start(
        target.transfers,
        &(struct transfer_request){url.data, headers, slice_of(text), timeout_ms, on_result, call});
    free(text);
    json_decref(body);
    buffer_free(&authorization);
    buffer_free(&url);
}

void call_cancel(struct gateway_call *call)
{
    if (call->transfer != NULL)
        transfer_cancel(call->transfer);
    call->transfer = NULL;
}
