/* What replication means for a node's clients: refused and parked commands, held replies, WAIT and
 * LAPSE.AWAIT, and closing the clients of a demoted primary. */
#pragma once

#include "node/clients/waiting.h"
#include "node/sync/sync.h"

#define ERR_UNBLOCKED \
    "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)"

/* Takes over the client's connection as a link, once its replies are written. */
typedef void link_adopter_fn(void *context, struct client *client, const struct hello *hello,
                             bool for_clock);

struct sync_clients {
    struct sync sync;
    struct hub *hub;
    struct log *log;
    struct gate gate;
    link_adopter_fn *adopt_link;
    void *adopt_link_context;

    /* Kept by persistence: writes beyond it are not answered yet. UINT64_MAX holds none back. */
    uint64_t stored_offset;

    LIST_HEAD(, client_sync) holding;
    LIST_HEAD(, client_sync) waiting;
    bool sentinel_parked;
    uint64_t demoter_id;   /* the client that ordered the last change of role, or 0 */
    int64_t dismiss_at_us; /* when to close those who came back after a demotion, or NEVER */
};

/* The caller sets adopt_link afterwards. */
void sync_clients_init(struct sync_clients *clients, struct hub *hub, struct config *config,
                       struct log *log, struct instant now, uint64_t seed);
/* Every client must have been released. */
void sync_clients_free(struct sync_clients *clients);

/* Sets the time of the store and of the hub. */
void sync_clients_set_time(struct sync_clients *clients, struct instant now);
/* Does what replication has due, and lets go of the clients whose wait is over. Call it between
 * commands: after links have received, and before they and the clients are written to. */
void sync_clients_tick(struct sync_clients *clients);

/* The monotonic time by which the next tick is needed. Ask after sending. */
static inline int64_t sync_clients_wake_at_us(const struct sync_clients *clients)
{
    return clients->sync.replication.wake_at_us;
}

/* Both reply now or later. A timeout of zero is none. */
void sync_clients_wait_for_replicas(struct sync_clients *clients, struct call *call,
                                    size_t replicas, int64_t timeout_ms);
void sync_clients_wait_for_position(struct sync_clients *clients, struct call *call,
                                    struct position position, int64_t timeout_ms);
/* Sets stored_offset, and lets go of the replies that waited for it. */
void sync_clients_note_stored(struct sync_clients *clients, uint64_t offset);
/* Answers the held writes beyond stored_offset with the error. */
void sync_clients_fail_unstored(struct sync_clients *clients, const char *error);
/* The offset that holds all of the client's writes. */
uint64_t sync_clients_written_offset(const struct client *client);
