/* Finds the files that Redis has left, in the order in which they are loaded. */
#pragma once

#include "node/config/config.h"

/* All zeroes is none. */
struct redis_files {
    struct buffer paths; /* char * */
    uint64_t total_bytes;
    bool is_log; /* they may hold commands */
};

/* In `dir`: the append-only files if `appendonly` is set, and otherwise those or the RDB file,
 * whichever was written last. True, with no files, if there is neither. The RDB file counts only
 * with `takes_rdb`, since it may be lapse's own. */
bool redis_files_find(struct redis_files *files, const struct config *config, bool takes_rdb,
                      struct buffer *error);
/* Whether its name or its first bytes show the path to be one for redis_files_at. */
bool redis_files_recognize(const char *path);
/* One file; or what a manifest names; or that for the manifest in a folder. */
bool redis_files_at(struct redis_files *files, const char *path, struct buffer *error);
void redis_files_free(struct redis_files *files);

static inline size_t redis_files_count(const struct redis_files *files)
{
    return BUFFER_COUNT(&files->paths, char *);
}

static inline const char *redis_files_path(const struct redis_files *files, size_t index)
{
    return BUFFER_ITEMS(&files->paths, char *)[index];
}

static inline const char *redis_files_last(const struct redis_files *files)
{
    return redis_files_path(files, redis_files_count(files) - 1);
}
