/* What passes between applications and nodes, for whoever wants to judge it.
 *
 * All calls come from the lab's one thread, in the order in which things happened there. Times are
 * monotonic_us(). A request is reported just before the node can have it, and a reply just before
 * the application can, so a command ran between its two times. Pointers hold during the call. */
#pragma once

#include "proto/slice.h"

struct front_client {
    int64_t id;       /* counts from 1 over all nodes */
    const char *node; /* "n2" */
    const char *name; /* from CLIENT SETNAME or HELLO; empty if it has none */
    int port;         /* the application's own */
    void *note;       /* the observer's */
};

struct front_request {
    const struct slice *arguments; /* only for on_request */
    size_t count;                  /* at least 1 there */
    int64_t sent_us;
    bool is_rejected; /* a fault answers it with an error, and the node does not run it */
    void *note;       /* the observer's, kept until the reply */
};

enum front_fate {
    REPLY_DELIVERED,
    REPLY_LOST,    /* the node gave it, and a fault keeps it from the application */
    REPLY_UNKNOWN, /* no bytes: the connection ended, or CLIENT REPLY is off. It may yet run */
};

struct front_reply {
    enum front_fate fate;
    struct slice bytes; /* one whole RESP2 or RESP3 value; front/resp.h takes it apart */
    int64_t at_us;
};

/* Any function may be NULL. Every request gets exactly one on_reply, before on_close. SUBSCRIBE
 * and its kin get their last confirmation. */
struct front_observer {
    void *context;
    void (*on_open)(void *context, struct front_client *client);
    void (*on_request)(void *context, struct front_client *client, struct front_request *request);
    void (*on_reply)(void *context, struct front_client *client,
                     const struct front_request *request, const struct front_reply *reply);
    /* Whatever answers no request: a message, an invalidation, a further confirmation. */
    void (*on_push)(void *context, struct front_client *client, struct slice bytes, int64_t at_us);
    /* Also when the connection goes on as something else than requests and replies: after MONITOR,
     * a replica's handshake or a protocol error. */
    void (*on_close)(void *context, struct front_client *client, int64_t at_us);
};
