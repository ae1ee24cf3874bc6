/* Whose keys a shard's data holds. It is a part of the data: it changes by CHANGE_SLOTS, and is
 * copied and saved with the keys. All of it concerns database 0.
 *
 * Keys of arriving and stale slots are *hidden*: stored, but neither counted nor listed. Those and
 * the keys of leaving slots are *frozen*: no client changes them, and they neither expire nor are
 * evicted. */
#pragma once

#include "node/store/keyspace/store.h"
#include "proto/binary.h"

/* The auxiliary field of an RDB file that holds the state. */
#define SLOT_STATE_NOTE "lapse-slots"

struct key_tally {
    int64_t key_count;
    int64_t deadline_count;
    int64_t timed_collection_count;
    __int128 deadline_sum_ms;
};

struct slot_part {
    struct slot_set slots;
    struct key_tally tally;
};

/* All zeroes is the state of data that has never been in a cluster. */
struct slot_state {
    uint64_t cluster_id;
    uint64_t shard_id; /* a hash of its name */
    struct slot_set owned;
    struct slot_part leaving;  /* owned, and being handed over */
    struct slot_part arriving; /* staged by a move */
    struct slot_part stale;    /* left by a move, to be swept */
    /* One more than the count of slot changes in the last record that it agreed with. */
    uint64_t next_slot_change;
    bool is_leaving_counted;
    bool is_copied;   /* the arriving keys are as their source had them at some moment */
    bool has_arrived; /* and none changes any more */
};

struct store_slots {
    struct slot_state state;
    struct slot_set hidden;
    struct slot_set frozen;
    struct table overdue; /* names of frozen keys that the deadline index has handed out */
    /* The sweep goes round the table, to where it was when stale slots were last added. */
    uint64_t sweep_cursor;
    uint64_t sweep_end;
    bool sweep_has_wrapped;
    bool evicts_for_arrivals; /* else a lack of memory ends their move */
};

const struct slot_state *store_slot_state(const struct store *store);
void store_set_slot_state(struct store *store, const struct slot_state *state);
/* False if the bytes are no state. */
bool store_apply_slot_state(struct store *store, struct slice bytes);
void slot_state_encode(const struct slot_state *state, struct buffer *bytes);

static inline bool store_hides(const struct store *store, struct slice key)
{
    return store->has_frozen_slots && slot_set_has(&store->slots->hidden, slot_of_key(key));
}

static inline bool store_freezes(const struct store *store, struct slice key)
{
    return store->has_frozen_slots && slot_set_has(&store->slots->frozen, slot_of_key(key));
}

/* Whether it may yet turn out that another shard owns some of the keys, or this one more. */
static inline bool store_awaits_hand_over(const struct store *store)
{
    return store->has_frozen_slots && (store->slots->state.has_arrived ||
                                       !slot_set_is_empty(&store->slots->state.leaving.slots));
}

/* Without the hidden keys. */
struct key_tally store_tally(const struct store *store, unsigned database);
/* Goes through all keys. */
struct key_tally store_count_slots(const struct store *store, const struct slot_set *slots);
void key_tally_add(struct key_tally *tally, struct key_tally other);
void key_tally_subtract(struct key_tally *tally, struct key_tally other);
void key_tally_encode(struct key_tally tally, struct buffer *bytes);
struct key_tally key_tally_take(struct binary_reader *reader);
/* Empties the part into the stale one. */
void slot_state_discard(struct slot_state *state, struct slot_part *part);

/* For the keyspace. */

/* Makes a change to a key through `apply`, and keeps the tallies of frozen slots. */
typedef bool key_change_fn(struct store *store, const struct change *change);
bool slots_apply_counted(struct store *store, const struct change *change, key_change_fn *apply);
/* Has the deadline index look at this frozen key again once it is thawed. */
void slots_postpone_expiry(struct store *store, struct slice key);
void slots_after_flush(struct store *store);
void slots_adopt(struct store *store, struct store *staging);
void slots_free(struct store *store);
