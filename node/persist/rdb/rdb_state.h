/* What an RDB file of lapse's says of its data, in an auxiliary field that Redis skips and does not
 * write again; and telling such a file from others by its first bytes. */
#pragma once

#include "node/persist/disk/disk.h"
#include "proto/rdb/write.h"
#include "replication/replication.h"

enum snapshot_form {
    SNAPSHOT_ABSENT,
    SNAPSHOT_OWN,
    SNAPSHOT_STREAM, /* the first release's: the format of the append-only file */
    SNAPSHOT_FOREIGN,
    SNAPSHOT_UNREADABLE,
};

struct snapshot_head {
    enum snapshot_form form;
    struct stored_state state; /* of SNAPSHOT_OWN */
    int64_t made_at_us;        /* by its writer's wall clock; 0 if an RDB file does not say */
};

/* Must be the file's first record. */
void rdb_state_write(struct rdb_writer *writer, const struct stored_state *state);
struct snapshot_head snapshot_peek(struct disk *disk, const char *path);
