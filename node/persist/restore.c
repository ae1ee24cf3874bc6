#include "node/persist/restore.h"

#include "node/persist/format.h"
#include "node/persist/redis/import.h"
#include "replication/history.h"

#include <stdlib.h>

static bool open_own(struct restore *restore, enum restore_source source, struct buffer *error)
{
    const char *path = source == SOURCE_LOG ? restore->log_path : restore->snapshot_path;
    restore->source = source;
    log_notice(restore->log, "Loading %s", path);
    return reader_open(&restore->reader, restore->disk, path, restore->staging, error);
}

static bool open_redis(struct restore *restore, struct buffer *error)
{
    size_t error_len = error->len;
    restore->import = import_open(restore->staging, restore->config, restore->log, error);
    if (restore->import != NULL)
        restore->source = SOURCE_REDIS;
    return error->len == error_len;
}

bool restore_open(struct restore *restore, struct disk *disk, struct store *store,
                  const struct config *config, const struct log *log, bool uses_log,
                  struct buffer *error)
{
    *restore = (struct restore){
        .disk = disk,
        .config = config,
        .log = log,
        .store = store,
        .staging = store_create_staging(store),
        .snapshot_path = file_path(config, FILE_SNAPSHOT),
        .log_path = file_path(config, FILE_LOG),
    };
    if (disk->ops->may_exist(disk, restore->log_path)) {
        if (uses_log)
            return open_own(restore, SOURCE_LOG, error);
        restore->leaves_log_unread = true;
        log_warning(log, "%s is not loaded, since appendonly is off", restore->log_path);
    }
    if (disk->ops->may_exist(disk, restore->snapshot_path))
        return open_own(restore, SOURCE_SNAPSHOT, error);
    return restore->leaves_log_unread || open_redis(restore, error);
}

/* The file is that of a primary which never held data, such as one that was started to try it out.
 * It must not hide a file that has been put in `dir` since. */
static bool is_blank(const struct restore *restore)
{
    return !history_has_writes(&restore->reader.replay.state.history) &&
           store_key_count(restore->staging) == 0 && restore->config->replicaof.host[0] == '\0';
}

static bool has_writes_of(const struct stored_state *state, const struct stored_state *other)
{
    return history_has_write(&state->history, state->offset, other->history.written);
}

/* The log wins, as in Redis, unless the snapshot has all of its client writes and more: after a
 * time with appendonly off, say, or when the log lost its end with the power. */
static bool snapshot_wins(struct restore *restore)
{
    const struct stored_state *logged = &restore->reader.replay.state;
    if (!reader_peek(restore->disk, restore->snapshot_path, &restore->snapshot) ||
        has_writes_of(logged, &restore->snapshot))
        return false;
    if (has_writes_of(&restore->snapshot, logged) &&
        (history_has_writes(&logged->history) || store_key_count(restore->staging) == 0))
        return true;
    restore->leaves_snapshot_unread = true;
    log_warning(restore->log, "%s is not loaded: it has other writes than the append-only log",
                restore->snapshot_path);
    return false;
}

static enum load_status turn_to_snapshot(struct restore *restore, struct buffer *error)
{
    log_warning(restore->log, "The snapshot has all the writes of %s, and more", restore->log_path);
    restore->leaves_log_unread = true;
    reader_close(&restore->reader);
    store_destroy(restore->staging);
    restore->staging = store_create_staging(restore->store);
    return open_own(restore, SOURCE_SNAPSHOT, error) ? LOAD_MORE : LOAD_FAILED;
}

static enum load_status consider_redis_files(struct restore *restore, struct buffer *error)
{
    if (!is_blank(restore) || restore->leaves_log_unread) {
        import_warn_if_newer(restore->config, restore->log, restore->reader.path);
        return LOAD_DONE;
    }
    if (!open_redis(restore, error))
        return LOAD_FAILED;
    return restore->source == SOURCE_REDIS ? LOAD_MORE : LOAD_DONE;
}

static enum load_status step_own(struct restore *restore, struct buffer *error)
{
    struct reader *reader = &restore->reader;
    enum load_status status = reader_step(reader, error);
    if (status != LOAD_DONE)
        return status;
    bool is_log = restore->source == SOURCE_LOG;
    if (is_log && snapshot_wins(restore))
        return turn_to_snapshot(restore, error);
    if (reader_torn_bytes(reader) == 0 || (is_log && restore->config->aof_load_truncated))
        return consider_redis_files(restore, error);
    reader_describe(reader,
                    is_log ? "its last write was cut short. Start with --aof-load-truncated yes to "
                             "drop that write"
                           : "it has bytes after the end of its data",
                    error);
    return LOAD_FAILED;
}

enum load_status restore_step(struct restore *restore, struct buffer *error)
{
    if (restore->source == SOURCE_REDIS)
        return import_step(restore->import, error);
    return restore->source == SOURCE_NONE ? LOAD_DONE : step_own(restore, error);
}

struct load_progress restore_progress(const struct restore *restore)
{
    if (restore->source == SOURCE_REDIS)
        return import_progress(restore->import);
    return (struct load_progress){restore->reader.position, restore->reader.size};
}

void restore_close(struct restore *restore)
{
    reader_close(&restore->reader);
    if (restore->import != NULL)
        import_close(restore->import);
    if (restore->staging != NULL)
        store_destroy(restore->staging);
    free(restore->snapshot_path);
    free(restore->log_path);
    *restore = (struct restore){0};
}
