/* A full copy on its way in. The old data stays until the copy is whole, and until any client
 * writes that the copy lacks are set aside. What does not fit in memory beside it is spilled to a
 * file. The owner does both, and looks here for what is wanted. */
#pragma once

#include "replication/clock.h"
#include "replication/link.h"

enum incoming_state {
    INCOMING_NONE,
    INCOMING_ARRIVING,
    INCOMING_WHOLE,     /* it needs its link no longer */
    INCOMING_REPLACING, /* the old data is gone, and what was spilled is being loaded */
};

struct incoming {
    enum incoming_state state;
    uint64_t serial; /* differs from copy to copy */
    struct address source;
    bool is_foreign;
    uint64_t received_bytes;

    struct history history;
    uint64_t offset;
    struct stamp stamp;
    struct lineage sources;
    /* The old data is not judged by another history's clock, so that has its own estimate until
     * then. */
    bool has_own_clock;
    struct cluster_clock clock;
    bool knows_time;

    bool drops_writes;
    bool awaits_set_aside; /* the owner clears it */
    uint64_t dropped_bytes;
    size_t old_key_count;

    bool spills;
    struct buffer spilled; /* the owner takes these bytes away */
    struct unit_reader spill_reader;
};

enum {
    SPILL_BACKLOG_BYTES = 1 << 20
};

static inline bool incoming_waits_for_disk(const struct incoming *incoming)
{
    return incoming->state > INCOMING_ARRIVING || incoming->spilled.len > SPILL_BACKLOG_BYTES;
}

/* For the owner. */

/* Once the copy is whole, nothing is left to set aside, and all that was spilled is written. Puts
 * it in place; with a spill, drops the old data so that incoming_load_spilled() can follow. */
void incoming_proceed(struct replication *replication);
/* Takes what it can from the start of `*bytes`. With `is_last`, they end the copy. */
void incoming_load_spilled(struct replication *replication, struct slice *bytes, bool is_last);
/* The next attempt comes only after a while. */
void incoming_give_up(struct replication *replication, const char *reason);
