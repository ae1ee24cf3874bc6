/* How far the source of a move has come. */
#pragma once

#include "node/engine/moves/records.h"
#include "node/store/keyspace/slot_state.h"
#include "node/store/keyspace/walk.h"
#include "replication/moves/clock_gap.h"
#include "replication/moves/link.h"

enum export_phase {
    EXPORT_NONE,
    EXPORT_DONE,
    EXPORT_FAILED,

    EXPORT_DIALING,
    EXPORT_ASKING, /* the target may first have to end another move, or a sweep */
    EXPORT_TIMING,
    EXPORT_COPYING,
    EXPORT_SETTLING, /* the walk is done; the target catches up, and saves what it has */

    /* From here on, the slots' requests are held. */
    EXPORT_FINISHING, /* until the target's in-sync nodes have everything */
    EXPORT_NOTING,    /* until this shard's know that the slots are leaving */
    EXPORT_WRITING,   /* until the transaction's outcome is settled */
    EXPORT_LEAVING,   /* until the data knows it */
};

enum {
    EXPORT_WINDOW_CHUNKS = 16
};

/* All zeroes but the engine is EXPORT_NONE. */
struct export
{
    struct engine *engine;
    enum export_phase phase;
    const struct directory_entry *target;
    uint64_t target_epoch;
    uint64_t own_epoch;
    struct slot_set slots;
    struct buffer error;
    uint64_t keys_sent;
    uint64_t keys_total; /* an estimate until the walk is done */
    int64_t began_at_us;

    struct move_link link;
    uint64_t confirmed_bytes; /* of the link's messages */
    bool is_target_saving;
    int64_t settled_at_us;                     /* 0 until the target has the copy in its files */
    size_t largest_bytes;                      /* of one message */
    uint64_t chunk_ends[EXPORT_WINDOW_CHUNKS]; /* a ring, by chunk_count */
    size_t chunk_count;
    uint64_t functions_version; /* that was last sent */

    struct walk *walk;
    struct store_observer observer;
    struct batch_builder batch;
    uint64_t generation; /* the store's */

    int64_t asked_at_us; /* cluster time */
    unsigned time_answer_count;
    struct clock_gap gap;
    int64_t shift_ms;

    int64_t held_at_us;
    int64_t target_revision; /* at which the target keeps what it has; 0 until it says */
    struct key_tally tally;
    uint64_t noted_offset;
};

static inline bool export_is_under_way(const struct export *export)
{
    return export->phase >= EXPORT_DIALING;
}

/* Whether the leaving slots are to stay so. */
static inline bool export_holds(const struct export *export)
{
    return export->phase >= EXPORT_FINISHING && export->phase < EXPORT_LEAVING;
}
