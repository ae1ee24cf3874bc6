/* Sends commands that have one-line replies to another server, and keeps the connection for a while
 * in case more follow. */
#pragma once

#include "node/server/peers/dial.h"
#include "proto/buffer.h"

struct pipeline {
    struct buffer bytes;
    size_t count;
};

/* The caller fills in the first part, and keeps all of it alive until the call is over. */
struct remote_call {
    const char *host;
    int port;
    int64_t timeout_ms; /* for a stretch without progress */
    /* Sent once on each connection. The commands follow only if none of it gets an error. */
    struct pipeline setup;
    struct pipeline commands;

    /* The outcome: a line for each command that was answered, or the setup's error. */
    struct buffer replies;
    bool is_refused;
    const char *failed_step; /* "connecting to" and the like, or NULL */
    const char *cause;

    struct call_state *state;
};

struct connection_pool;

struct connection_pool *connection_pool_create(struct server *server);
/* No call may be under way. */
void connection_pool_destroy(struct connection_pool *pool);

/* It goes on as the loop runs. */
void remote_call_start(struct connection_pool *pool, struct remote_call *call);
/* For a transaction or script: holds up the node until it is over. */
void remote_call_run(struct connection_pool *pool, struct remote_call *call);
/* Cancels it if it is under way, and frees its buffers. */
void remote_call_free(struct remote_call *call);

static inline bool remote_call_is_over(const struct remote_call *call)
{
    return call->state == NULL;
}
