/* Moves data out of sparse pages, so that they can go back to the system. A pass goes through the
 * whole keyspace in short steps, between commands. It changes no data and emits nothing. */
#pragma once

#include "node/store/keyspace/store.h"
#include "node/store/keyspace/value.h"

enum compaction_phase {
    COMPACTION_IDLE,
    COMPACTION_CHOOSING,
    COMPACTION_MOVING,
    COMPACTION_REOPENING,
};

/* All zeroes to start, but for the store. */
struct compactor {
    struct store *store;
    enum compaction_phase phase;
    size_t stuck_bytes; /* that the last pass could not free */

    unsigned database; /* the functions follow the last one */
    uint64_t cursor;
    /* The keys whose values are too large for one step, each followed by a struct large_value. */
    struct buffer large_values;
};

void compaction_free(struct compactor *compactor);
/* Starts a pass if none is running and it would free more than so much. */
void compaction_start_if_worth(struct compactor *compactor, size_t least_bytes);
/* True while the pass goes on. */
bool compaction_step(struct compactor *compactor);
