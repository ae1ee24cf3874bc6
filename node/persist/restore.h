/* Chooses among the data files in `dir`, and reads the chosen one into a staging store. */
#pragma once

#include "node/config/log.h"
#include "node/persist/reader.h"

enum restore_source {
    SOURCE_NONE,
    SOURCE_SNAPSHOT,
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
    char *snapshot_path;
    char *log_path;
    bool leaves_log_unread;       /* there is one, and its data is not what gets loaded */
    bool leaves_snapshot_unread;  /* likewise, and it has writes that the log lacks */
    struct stored_state snapshot; /* where that stands, if the log is read first */
    struct reader reader;         /* of lapse's own file */
    struct import *import;        /* of Redis's */
};

/* No file is changed. It must be closed in either case. */
bool restore_open(struct restore *restore, struct disk *disk, struct store *store,
                  const struct config *config, const struct log *log, bool uses_log,
                  struct buffer *error);
enum load_status restore_step(struct restore *restore, struct buffer *error);
struct load_progress restore_progress(const struct restore *restore);
void restore_close(struct restore *restore);
