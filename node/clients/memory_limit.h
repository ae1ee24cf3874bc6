/* Keeps the data within maxmemory. A write is let in if evicting could make room for it, and keys
 * are evicted once it has run, for what it did store. Buffers of clients and replicas do not count,
 * so they can never push keys out. */
#pragma once

#include "node/clients/hub.h"
#include "node/store/eviction/eviction.h"

struct memory_limit {
    struct hub *hub;
    struct gate gate;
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

/* Call after adding the gates that turn writes away from a replica. It must outlive the clients. */
void memory_limit_init(struct memory_limit *limit, struct hub *hub, struct config *config);
void memory_limit_free(struct memory_limit *limit);

/* A short step of eviction between commands. False if none is needed, or none is possible. */
bool memory_limit_step(struct memory_limit *limit);

size_t memory_limit_excess_bytes(const struct memory_limit *limit);
