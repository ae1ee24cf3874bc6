/* Loads the files of Redis or Valkey into an empty store, and never changes them. Keys that are
 * past their deadline are loaded too. Errors give the file, the offset and the cause. */
#pragma once

#include "node/config/log.h"
#include "node/persist/disk/load.h"
#include "node/store/keyspace/store.h"

struct import;

/* What redis_files_find() finds. NULL, with nothing appended to the error, if that is nothing. */
struct import *import_open(struct store *store, const struct config *config, bool takes_rdb,
                           const struct log *log, struct buffer *error);
/* An RDB file, or an append-only file, manifest or folder. A torn tail is an error. */
struct import *import_open_path(struct store *store, const struct config *config,
                                const struct log *log, const char *path, struct buffer *error);
/* For a node that loads a file of its own instead. */
void import_warn_if_newer(const struct config *config, bool takes_rdb, const struct log *log,
                          const char *own_path);
/* About a millisecond of work. After LOAD_DONE or LOAD_FAILED it has let go of the store. */
enum load_status import_step(struct import *import, struct buffer *error);
struct load_progress import_progress(const struct import *import);
void import_close(struct import *import);
