/* Whose files hold the data where the first release or Redis has left some too, and what becomes of
 * the files that a new snapshot replaces. */
#pragma once

#include "node/config/log.h"
#include "node/persist/disk/data_file.h"
#include "node/persist/rdb/rdb_state.h"

/* Whether the first release's snapshot is to be loaded, and not the file at `path`, which has that
 * head. Logs which of two loses. */
bool succession_prefers_old(struct disk *disk, const char *path, const struct snapshot_head *head,
                            const struct log *log);
/* Whether Redis has run in the folder since lapse wrote the file at `own_path`, which has that
 * state. `first` and `last` are of one set of Redis's files. */
bool succession_is_by_redis(struct disk *disk, const char *first, const char *last,
                            const char *own_path, const struct stored_state *own);
/* As data_file_publish(). A file in the way that lapse has not written as RDB is kept under another
 * name, and the first release's snapshot is renamed afterwards. */
int succession_publish(struct data_file *file);
