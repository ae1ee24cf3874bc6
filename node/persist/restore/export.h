/* Writes a store as an RDB file for a peer to load, without lapse's position. */
#pragma once

#include "node/store/keyspace/store.h"
#include "proto/rdb/format.h"

/* Waits for the disk. First deletes what is expired at the store's time. Goes above `version_max`
 * only for values that need it. Appends to the report what was written, or why not. */
bool export_rdb(struct store *store, const char *path, enum rdb_version version_max,
                struct buffer *report);
