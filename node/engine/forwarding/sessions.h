/* The other end of forwarding. Each client of a replica has a session here, which is a client like
 * any other but for its socket. On a node that is a replica itself, its commands travel on. */
#pragma once

#include "node/engine/forwarding/uplink.h"
#include "proto/request.h"

typedef void release_client_fn(struct engine *engine, struct client *client);

struct sessions {
    struct engine *engine;
    struct uplink *uplink;
    release_client_fn *release;
    LIST_HEAD(, downlink) downlinks;
    struct client_list attention;
    TAILQ_HEAD(, session) ready; /* they have requests that may run */
    struct request_parser parser;
    struct buffer requests; /* struct request */
};

void sessions_init(struct sessions *sessions, struct engine *engine, struct uplink *uplink,
                   release_client_fn *release);
/* After the links have gone. */
void sessions_free(struct sessions *sessions);

struct link *sessions_accept(struct sessions *sessions, const struct hello *hello);
/* Runs the requests of all sessions together, so that their keys are prefetched together. */
void sessions_run(struct sessions *sessions);
/* Puts the replies on the links. True if a link has something new to send. */
bool sessions_send(struct sessions *sessions);
