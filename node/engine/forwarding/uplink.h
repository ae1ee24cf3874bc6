/* A replica's end of forwarding: it sends the outboxes to the primary, and hands each reply over
 * once this node has all that the primary had when it replied. A request is sent again only if the
 * primary has said that it did not run. */
#pragma once

#include "node/engine/forwarding/outbox.h"
#include "replication/forwarding_link.h"

struct uplink {
    struct engine *engine;
    struct link_owner owner;
    struct link *link; /* NULL while there is none */
    int64_t dial_at_us;
    int64_t leave_at_us; /* NEVER, unless the link leads to a former primary */
    struct buffer refusal;

    TAILQ_HEAD(, outbox) unsent;    /* oldest first */
    TAILQ_HEAD(, outbox) throttled; /* taken back until their clients have read more */
    struct buffer slots;            /* struct outbox *, or NULL */
    struct buffer free_slots;       /* uint32_t */
    uint32_t last_serial;
    struct buffer records; /* for the next frame */
    struct buffer answers; /* frames whose position this node has not reached */
};

void uplink_init(struct uplink *uplink, struct engine *engine);
/* After the link and the clients have gone. */
void uplink_free(struct uplink *uplink);

/* For a call with VERDICT_FORWARD. */
void uplink_add(struct uplink *uplink, struct call *call);
/* Drops those of the client's commands that turn out not to have run. True once none is left. */
bool uplink_withdraw(struct uplink *uplink, struct client *client);
/* For a client that leaves. */
void uplink_forget(struct uplink *uplink, struct client *client);

/* Runs what was not sent, if this node has become the primary. */
void uplink_run_here(struct uplink *uplink);
/* Gives the clients the replies and errors that are due. */
void uplink_settle(struct uplink *uplink);
/* Dials and sends. True if the link has something new to do. */
bool uplink_send(struct uplink *uplink);
