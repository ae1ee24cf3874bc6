/* Puts what a move brings into the target's store, whose arriving slots must be the move's. */
#pragma once

#include "node/engine/state/engine.h"
#include "proto/binary.h"

struct staging {
    struct store *store;
    struct frame_decoder decoder;
    struct buffer room;
    /* A collection that is partly here may be empty for a while, which no file can hold. Until its
     * next change it is deleted, and this has its type and deadline under its name. */
    struct table vacant;
};

void staging_init(struct staging *staging, struct store *store);
void staging_free(struct staging *staging);
/* The fields of a MOVE_CHANGES. Returns NULL, or what is wrong with them as a noun phrase. */
const char *staging_take_changes(struct staging *staging, struct binary_reader *reader);
/* The fields of a MOVE_LIBRARIES. On failure, appends what to say of this shard. */
bool staging_take_libraries(struct engine *engine, struct binary_reader *reader,
                            struct buffer *error);
