/* One call of etcd's JSON gateway: its answer, or in words why there is none. */
#pragma once

#include "node/server/coordinator/transfer.h"

#include <jansson.h>

enum call_fault {
    FAULT_NONE,
    FAULT_TIMEOUT,
    FAULT_UNAVAILABLE, /* the member cannot serve now, though another may */
    FAULT_LOGIN,       /* it wants a token, or a new one */
    FAULT_REFUSED,     /* etcd will not do this */
};

struct call_answer {
    enum call_fault fault;
    const char *problem; /* with a fault: printable, and without the URL */
    json_t *json;        /* without one: borrowed */
    uint64_t cluster_id, term;
    int64_t revision;
    const char *local_host;
    bool was_sent;
};

struct gateway_call;
typedef void call_fn(struct gateway_call *call, const struct call_answer *answer);

/* Lives in its caller. It is over once it has reported a fault or, unless it is a stream, its one
 * answer, and may be started again from within that report. */
struct gateway_call {
    call_fn *report;
    struct transfer *transfer; /* NULL while it is not under way */
};

struct call_target {
    struct transfers *transfers;
    const char *url;
    const char *token; /* or NULL */
};

/* Takes over the body. `path` comes after /v3/, and a timeout of 0 makes it a stream. */
void call_start(struct gateway_call *call, struct call_target target, const char *path,
                json_t *body, long timeout_ms);
/* Does nothing to one that is not under way. */
void call_cancel(struct gateway_call *call);

static inline bool call_is_under_way(const struct gateway_call *call)
{
    return call->transfer != NULL;
}
