/* One client's forwarded commands, from their admission until their replies. They go as a burst:
 * the client adds to it only until it is sent, and runs nothing else until all are answered. */
#pragma once

#include "node/engine/state/engine.h"
#include "proto/forwarded.h"

struct outbox {
    struct client *client;
    struct buffer requests; /* in RESP */
    struct buffer items;    /* one for each reply that the client expects */
    size_t answered_count;  /* of items */
    size_t answered_len;    /* of requests */
    size_t skipped_count;   /* replies to MULTI and to queued commands, in the next item */
    size_t reply_len;       /* of this burst so far */
    size_t burst_max;       /* in items */

    /* The uplink's. */
    TAILQ_ENTRY(outbox) in_unsent;
    bool is_unsent;
    bool is_throttled; /* in that list instead */
    int64_t unsent_since_us;
    bool has_session;
    struct session_id session;
    uint64_t login_count; /* the client's, when its session last logged in */
    bool is_recalled;
    bool is_withdrawn; /* what is returned is not sent again */
};

/* Made on first use. */
struct outbox *outbox_of(struct client *client);
void outbox_free(struct outbox *outbox);

/* Adds a command, or with EXEC the open transaction. */
void outbox_add(struct outbox *outbox, struct call *call);
/* How many replies the client is still owed. */
size_t outbox_count(const struct outbox *outbox);
/* The unanswered requests, with what a session must know to run them. */
struct record outbox_record(const struct outbox *outbox);

/* Gives the client the record's replies. False if they are malformed or too many. */
bool outbox_answer(struct outbox *outbox, const struct record *record);
/* Answers all that is left with the error. */
void outbox_fail(struct outbox *outbox, const char *error);
/* Forgets all that is left, without a reply. */
void outbox_clear(struct outbox *outbox);
/* Its session has ended, and with it any WATCH and any transaction that had begun there. */
void outbox_lose_session(struct outbox *outbox);
/* Runs what is left on this node, which has become the primary, until a command has to wait. */
void outbox_run_here(struct outbox *outbox, struct engine *engine);
