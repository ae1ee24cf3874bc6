/* Applies batches, and whole streams, to a store. */
#pragma once

#include "node/store/keyspace/store.h"
#include "replication/replication.h"

/* Reads the next few changes and prefetches their keys. Returns how many. */
size_t replay_read_window(const struct store *store, struct batch_reader *reader,
                          struct change changes[PREFETCH_WINDOW]);
/* False if a change does not fit the data; those before it stay applied. */
bool replay_batch(struct store *store, const struct batch *batch);

/* Reads back the stream of a data file. Set `store` to a staging store; the rest starts as
 * zeroes. Once `whole` is set, the store holds the data of `state` after every call. */
struct replay {
    struct store *store;
    struct stored_state state;
    bool whole;
    struct unit_reader reader;
    const char *problem; /* after FRAME_BAD: a noun phrase */
};

/* What a file says of itself in this frame. */
struct stored_state replay_state_of(const struct welcome *welcome);
/* Applies the whole units at the start of `*bytes` and moves `*bytes` past them. FRAME_INCOMPLETE
 * means that the rest is the start of a unit, to be passed again with what follows it. */
enum frame_status replay_stream(struct replay *replay, struct slice *bytes);
/* Leaves the store to the caller. */
void replay_free(struct replay *replay);
