/* One client's state in this folder. */
#pragma once

#include "node/sync/sync_clients.h"

struct client_sync {
    struct sync_clients *clients;
    struct client *client;
    uint64_t written_offset;
    bool promotes; /* it is Sentinel, and has queued SLAVEOF NO ONE */

    /* hold.c */
    struct buffer held; /* its unconfirmed writes, oldest first */
    LIST_ENTRY(client_sync) in_holding;

    /* awaiting.c */
    struct wait wait;
    LIST_ENTRY(client_sync) in_waiting;
    bool for_replicas;
    size_t replicas;
    struct position position;
};

/* Made on first use. */
struct client_sync *client_sync_of(struct sync_clients *clients, struct client *client);

/* Keeps the reply that starts at the position, and all after it, in the client's output until
 * sync-replicas and the append-only log have the write. Its commands go on running meanwhile. */
void hold_reply(struct client_sync *state, uint64_t reply_position);
/* Lets go of the confirmed replies, and puts an error in place of those that have timed out. That
 * moves the output, so never call it inside a command. */
void hold_review_all(struct sync_clients *clients);
void hold_forget(struct client_sync *state);

/* Answers each WAIT and LAPSE.AWAIT that can be answered. */
void awaiting_review_all(struct sync_clients *clients);

bool client_is_sentinel(const struct client *client);
/* Those of SLAVEOF and of EXEC. */
#define PROMOTION_FLAGS (CMD_ADMIN | CMD_NOT_QUEUED)
/* Parks or refuses Sentinel's promotion, and lets any other command run. */
enum verdict promotion_admit(struct sync_clients *clients, struct call *call);
/* Lets Sentinel go on once the primary has had its time. */
void promotion_review(struct sync_clients *clients);
