/* What the writers of a node's files share: the stream, the disk and the time. */
#pragma once

#include "node/config/log.h"
#include "node/persist/disk/format.h"
#include "node/persist/disk/worker.h"
#include "node/sync/sync.h"

struct recorder {
    struct sync *sync;
    const struct log *log;
    struct disk *disk;
    LIST_HEAD(, recording) closing; /* append-only files */
    int64_t now_us;                 /* monotonic */
    int64_t wake_at_us;             /* by when the next tick is needed, whatever the workers do */
    uint64_t slow_sync_count;       /* of an append-only file, under everysec: over two seconds */
};

/* Whether the time has come. If not, a tick is arranged for it. */
bool recorder_is_due(struct recorder *recorder, int64_t at_us);
