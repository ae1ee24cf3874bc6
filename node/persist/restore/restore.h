/* Chooses among the data files in `dir`, and reads the chosen one into a staging store. */
#pragma once

#include "node/config/log.h"
#include "node/persist/aof/reader.h"
#include "node/persist/rdb/rdb_load.h"

enum restore_source {
    SOURCE_NONE,
    SOURCE_SNAPSHOT,
    SOURCE_OLD_SNAPSHOT, /* in the first release's format */
    SOURCE_LOG,
    SOURCE_REDIS,
};

struct restore {
    struct disk *disk;
    const struct config *config;
    const struct log *log;
    struct store *store;
    struct store *staging; /* set it to NULL to keep it */
    enum restore_source source;
    char *snapshot_path; /* the first release's, if that is to be preferred */
    enum snapshot_form snapshot_form;
    bool has_foreign_rdb; /* under the name that dbfilename gives */
    char *log_path;
    bool uses_log;
    bool has_turned_to_redis;     /* from a file of its own, which Redis's are later than */
    bool leaves_log_unread;       /* there is one, and its data is not what gets loaded */
    bool leaves_snapshot_unread;  /* likewise, and it has writes that the log lacks */
    struct stored_state snapshot; /* where that stands; all zeroes if that is not known */
    struct rdb_load rdb;
    struct reader reader;  /* of a file of frames */
    struct import *import; /* of Redis's files */
};

/* No file is changed. It must be closed in either case. */
bool restore_open(struct restore *restore, struct disk *disk, struct store *store,
                  const struct config *config, const struct log *log, bool uses_log,
                  struct buffer *error);
enum load_status restore_step(struct restore *restore, struct buffer *error);
/* Of the data that was loaded from one of lapse's own files. */
const struct stored_state *restore_state(const struct restore *restore);
struct load_progress restore_progress(const struct restore *restore);
void restore_close(struct restore *restore);
