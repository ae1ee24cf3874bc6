#include "node/persist/restore/restore.h"

#include "node/persist/disk/format.h"
#include "node/persist/redis/files.h"
#include "node/persist/redis/import.h"
#include "node/persist/snapshot/succession.h"
#include "replication/history.h"

#include <stdlib.h>

static bool open_frames(struct restore *restore, enum restore_source source, const char *path,
                        struct buffer *error)
{
    restore->source = source;
    log_notice(restore->log, "Loading %s", path);
    return reader_open(&restore->reader, restore->disk, path, restore->staging, error);
}

static bool open_snapshot(struct restore *restore, struct buffer *error)
{
    if (restore->snapshot_form == SNAPSHOT_STREAM)
        return open_frames(restore, SOURCE_OLD_SNAPSHOT, restore->snapshot_path, error);
    restore->source = SOURCE_SNAPSHOT;
    log_notice(restore->log, "Loading %s", restore->snapshot_path);
    return rdb_load_open(&restore->rdb, restore->disk, restore->snapshot_path, &restore->snapshot,
                         restore->staging, error);
}

static bool open_redis(struct restore *restore, struct buffer *error)
{
    size_t error_len = error->len;
    restore->import = import_open(restore->staging, restore->config, restore->has_foreign_rdb,
                                  restore->log, error);
    if (restore->import != NULL) {
        restore->source = SOURCE_REDIS;
        /* A blank file may have been read first. */
        restore->staging->date_offset_ms = 0;
    }
    return error->len == error_len;
}

static void find_snapshot(struct restore *restore)
{
    char *path = file_path(restore->config, FILE_SNAPSHOT);
    struct snapshot_head head = snapshot_peek(restore->disk, path);
    restore->has_foreign_rdb = head.form >= SNAPSHOT_FOREIGN;
    restore->snapshot_path = path;
    restore->snapshot_form = head.form;
    restore->snapshot = head.state;
    if (succession_prefers_old(restore->disk, path, &head, restore->log)) {
        restore->leaves_snapshot_unread = head.form == SNAPSHOT_OWN;
        restore->snapshot_path = old_snapshot_path(path);
        restore->snapshot_form = SNAPSHOT_STREAM;
        free(path);
    }
    if (restore->snapshot_form == SNAPSHOT_STREAM &&
        !reader_peek(restore->disk, restore->snapshot_path, &restore->snapshot))
        restore->snapshot = (struct stored_state){0};
}

/* What Redis left before the log was begun is no data of this node's. */
static bool has_redis_files_after_log(const struct restore *restore)
{
    struct redis_files files = {0};
    struct buffer ignored = {0};
    redis_files_find(&files, restore->config, restore->has_foreign_rdb, &ignored);
    bool has_later = redis_files_count(&files) > 0 && file_written_at_ns(redis_files_last(&files)) >
                                                          file_written_at_ns(restore->log_path);
    redis_files_free(&files);
    buffer_free(&ignored);
    return has_later;
}

static bool open_first_choice(struct restore *restore, struct buffer *error)
{
    if (restore->disk->ops->may_exist(restore->disk, restore->log_path)) {
        if (restore->uses_log)
            return open_frames(restore, SOURCE_LOG, restore->log_path, error);
        restore->leaves_log_unread = true;
        log_warning(restore->log, "%s is not loaded, since appendonly is off", restore->log_path);
    }
    if (restore->snapshot_form == SNAPSHOT_OWN || restore->snapshot_form == SNAPSHOT_STREAM)
        return open_snapshot(restore, error);
    if (restore->leaves_log_unread && !has_redis_files_after_log(restore))
        return true;
    return open_redis(restore, error);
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
        .log_path = file_path(config, FILE_LOG),
        .uses_log = uses_log,
    };
    find_snapshot(restore);
    return open_first_choice(restore, error);
}

static void drop_loaded(struct restore *restore)
{
    reader_close(&restore->reader);
    rdb_load_close(&restore->rdb);
    if (restore->import != NULL)
        import_close(restore->import);
    restore->import = NULL;
    if (restore->staging != NULL)
        store_destroy(restore->staging);
}

static void start_over(struct restore *restore)
{
    drop_loaded(restore);
    restore->staging = store_create_staging(restore->store);
}

const struct stored_state *restore_state(const struct restore *restore)
{
    return restore->source == SOURCE_SNAPSHOT ? &restore->snapshot : &restore->reader.replay.state;
}

/* The file is that of a primary which never held data, such as one that was started to try it out.
 * It must not hide a file that has been put in `dir` since. */
static bool is_blank(const struct restore *restore)
{
    return !history_has_writes(&restore_state(restore)->history) &&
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
    if (restore->snapshot.history.count == 0 || has_writes_of(logged, &restore->snapshot))
        return false;
    if (has_writes_of(&restore->snapshot, logged) &&
        (history_has_writes(&logged->history) || store_key_count(restore->staging) == 0))
        return true;
    restore->leaves_snapshot_unread |= restore->snapshot_form == SNAPSHOT_OWN;
    log_warning(restore->log, "%s is not loaded: it has other writes than the append-only log",
                restore->snapshot_path);
    return false;
}

static enum load_status turn_to_snapshot(struct restore *restore, struct buffer *error)
{
    log_warning(restore->log, "The snapshot has all the writes of %s, and more", restore->log_path);
    restore->leaves_log_unread = true;
    start_over(restore);
    return open_snapshot(restore, error) ? LOAD_MORE : LOAD_FAILED;
}

static const char *own_path(const struct restore *restore)
{
    return restore->source == SOURCE_LOG ? restore->log_path : restore->snapshot_path;
}

static bool is_later_than_own(const struct restore *restore, const char *first, const char *last)
{
    return succession_is_by_redis(restore->disk, first, last, own_path(restore),
                                  restore_state(restore));
}

static bool has_later_redis_log(const struct restore *restore)
{
    struct redis_files files = {0};
    struct buffer ignored = {0};
    bool has_later =
        redis_files_find(&files, restore->config, false, &ignored) &&
        redis_files_count(&files) > 0 &&
        is_later_than_own(restore, redis_files_path(&files, 0), redis_files_last(&files));
    redis_files_free(&files);
    buffer_free(&ignored);
    return has_later;
}

/* After a way back to Redis and a return. LOAD_DONE if Redis has not been here since. */
static enum load_status turn_to_later_redis(struct restore *restore, struct buffer *error)
{
    char *rdb = file_path(restore->config, FILE_SNAPSHOT);
    bool takes_rdb = restore->has_foreign_rdb && is_later_than_own(restore, rdb, rdb);
    bool takes_log = has_later_redis_log(restore);
    enum load_status status = LOAD_DONE;
    if (takes_rdb || takes_log) {
        log_warning(restore->log,
                    "Redis has saved here since %s was written, so Redis's data is loaded. To load "
                    "that file, move Redis's away",
                    own_path(restore));
        start_over(restore);
        restore->source = SOURCE_REDIS;
        restore->has_turned_to_redis = true;
        restore->import =
            takes_log
                ? import_open(restore->staging, restore->config, takes_rdb, restore->log, error)
                : import_open_path(restore->staging, restore->config, restore->log, rdb, error);
        status = restore->import != NULL ? LOAD_MORE : LOAD_FAILED;
    }
    free(rdb);
    return status;
}

/* Redis starts empty if it is told to use an append-only file and has none, and then saves that. */
static enum load_status settle_turn_to_redis(struct restore *restore, struct buffer *error)
{
    if (store_key_count(restore->staging) == 0) {
        log_warning(restore->log, "Redis's files hold no key, so lapse's own are loaded after all");
        start_over(restore);
        return open_first_choice(restore, error) ? LOAD_MORE : LOAD_FAILED;
    }
    restore->leaves_log_unread = restore->disk->ops->may_exist(restore->disk, restore->log_path);
    restore->leaves_snapshot_unread |= restore->snapshot_form == SNAPSHOT_OWN;
    return LOAD_DONE;
}

static enum load_status consider_redis_files(struct restore *restore, struct buffer *error)
{
    if (restore->has_turned_to_redis)
        return LOAD_DONE;
    if (!is_blank(restore) || restore->leaves_log_unread) {
        /* A replica may share the folder with the Redis that it follows. */
        if (restore->config->replicaof.host[0] == '\0') {
            enum load_status status = turn_to_later_redis(restore, error);
            if (status != LOAD_DONE)
                return status;
        }
        import_warn_if_newer(restore->config, restore->has_foreign_rdb, restore->log,
                             own_path(restore));
        return LOAD_DONE;
    }
    if (!open_redis(restore, error))
        return LOAD_FAILED;
    return restore->source == SOURCE_REDIS ? LOAD_MORE : LOAD_DONE;
}

static enum load_status step_frames(struct restore *restore, struct buffer *error)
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
    if (restore->source == SOURCE_REDIS) {
        enum load_status status = import_step(restore->import, error);
        return status == LOAD_DONE && restore->has_turned_to_redis
                   ? settle_turn_to_redis(restore, error)
                   : status;
    }
    if (restore->source != SOURCE_SNAPSHOT)
        return restore->source == SOURCE_NONE ? LOAD_DONE : step_frames(restore, error);
    enum load_status status = rdb_load_step(&restore->rdb, error);
    return status == LOAD_DONE ? consider_redis_files(restore, error) : status;
}

struct load_progress restore_progress(const struct restore *restore)
{
    if (restore->source == SOURCE_REDIS)
        return import_progress(restore->import);
    if (restore->source == SOURCE_SNAPSHOT)
        return restore->rdb.progress;
    return (struct load_progress){restore->reader.position, restore->reader.size};
}

void restore_close(struct restore *restore)
{
    drop_loaded(restore);
    free(restore->snapshot_path);
    free(restore->log_path);
    *restore = (struct restore){0};
}
