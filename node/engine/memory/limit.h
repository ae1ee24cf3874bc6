/* Keeps the data within maxmemory. A write is let in if evicting could make room for it, and keys
 * are evicted once it has run, for what it did store. Buffers of clients and replicas do not count,
 * so they can never push keys out. */
#pragma once

#include "node/clients/keys/expired_stream.h"
#include "node/store/eviction/eviction.h"
#include "node/types/call/call.h"

struct memory_limit {
    struct store *store;
    struct clients *clients;
    struct expiry_notes *expired_stream;
    unsigned guarded_flags; /* of the commands that memory_limit_admit must see */
    bool evicts_after_write;
    struct evictor evictor;
    /* The limit or, while an excess that no write caused is evicted in slices, the lowest use so
     * far. Writes keep within this, so they need not wait for those slices. */
    size_t tolerated_bytes;
    /* The lowest use since a large write whose room is still being made in slices, or 0. Small
     * writes keep within this; large ones wait. */
    size_t overdrawn_bytes;
    bool owes_for_large_write;
    size_t awaited_bytes; /* the most that a parked write needs */

    /* Of the command, transaction or script that is running. */
    bool is_undeclared_script;
    uint64_t first_change_count;
};

void memory_limit_init(struct memory_limit *limit, struct clients *clients,
                       struct expiry_notes *expired_stream, struct config *config);
void memory_limit_free(struct memory_limit *limit);

/* For a command that the node's state lets run. */
enum verdict memory_limit_admit(struct memory_limit *limit, struct call *call, unsigned flags);
/* Once a unit has written, if evicts_after_write is set. */
void memory_limit_evict_for_write(struct memory_limit *limit, struct client *client);
/* A short step of eviction between commands. False if none is needed, or none is possible. */
bool memory_limit_step(struct memory_limit *limit);

size_t memory_limit_excess_bytes(const struct memory_limit *limit);
