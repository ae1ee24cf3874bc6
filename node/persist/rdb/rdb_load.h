/* Reads a snapshot that lapse has written into a staging store, and never changes the file. */
#pragma once

#include "node/persist/disk/load.h"
#include "node/persist/rdb/rdb_state.h"
#include "node/persist/redis/snapshot.h"

struct rdb_load {
    struct disk *disk;
    const char *path;
    int descriptor;
    struct load_progress progress;
    struct buffer input;
    struct redis_snapshot snapshot;
};

/* The path is borrowed, and the state is what snapshot_peek() found there. Errors give the file,
 * the offset and the cause. It must be closed in either case. */
bool rdb_load_open(struct rdb_load *load, struct disk *disk, const char *path,
                   const struct stored_state *state, struct store *staging, struct buffer *error);
enum load_status rdb_load_step(struct rdb_load *load, struct buffer *error);
/* Leaves the store to the caller. Does nothing to all zeroes. */
void rdb_load_close(struct rdb_load *load);
