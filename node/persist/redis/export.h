/* Writes a store as an RDB file, for Redis or Valkey to load. */
#pragma once

#include "node/store/keyspace/store.h"

/* The two differ only where a hash field has a deadline. */
enum export_dialect {
    EXPORT_REDIS,
    EXPORT_VALKEY,
};

/* Waits for the disk, and replaces the file only when all is written. Leaves out what is expired
 * at the store's time. Appends to the report what was written, or why not. */
bool export_rdb(const struct store *store, const char *path, enum export_dialect dialect,
                struct buffer *report);
