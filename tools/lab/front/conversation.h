/* One client's requests and replies, without I/O: it pairs them, tells the observer, and carries
 * out the faults that need to know what a message is. */
#pragma once

#include "proto/request.h"
#include "tools/lab/front/client_faults.h"
#include "tools/lab/front/observer.h"
#include "tools/lab/front/resp.h"

enum {
    FAULTS_OF_NODE,
    FAULTS_OF_NAME,
    FAULT_SOURCES
};

struct conversation {
    struct front_client client;
    const struct front_observer *observer; /* or NULL */
    void (*on_renamed)(void *owner);
    void *owner;

    /* The owner keeps these up to date. */
    struct client_faults *faults[FAULT_SOURCES];
    const json_t *commands;
    bool lost_a_reply; /* the owner closes the connection */

    char *name;
    bool is_opaque;
    bool replies_are_off;
    bool skips_next_reply;
    bool transaction_writes;
    bool has_subscriptions[2]; /* plain and sharded, in RESP2 */
    struct request_parser parser;
    struct request_progress request_progress;
    struct buffer partial_request;
    struct resp_progress reply_progress;
    struct buffer partial_reply;
    size_t passed_len; /* of the partial reply */
    struct buffer awaited;
    size_t awaited_start;
};

/* Once the first four fields are set. */
void conversation_begin(struct conversation *conversation);
void conversation_end(struct conversation *conversation);
/* Both append what the other side is to get. */
void conversation_take_requests(struct conversation *conversation, struct slice bytes,
                                struct buffer *out);
void conversation_take_replies(struct conversation *conversation, struct slice bytes,
                               struct buffer *out);
void conversation_drop_observer(struct conversation *conversation);
