#include "node/persist/rdb/rdb_file.h"

#include "proto/memory.h"

#include <sys/param.h>

enum {
    /* The cursor keeps only so far ahead of the worker. */
    AHEAD_BYTES = 256 << 10,
    /* With more than this and than such a share of the data waiting for the disk, writers wait. */
    BEHIND_BYTES = 1 << 20,
    BEHIND_SHARE = 64,
    /* A backlog goes in jobs of this size, or the time that it takes would look like a stall. */
    JOB_BYTES = 8 << 20,
};

#define UNNAMED_SUFFIX ".copy" TEMPORARY_SUFFIX

static struct store *store_of(const struct rdb_maker *maker)
{
    return maker->recorder->sync->store;
}

void rdb_maker_init(struct rdb_maker *maker, struct recorder *recorder)
{
    *maker = (struct rdb_maker){.recorder = recorder};
    TAILQ_INIT(&maker->files);
}

/* Holding */

struct rdb_file *rdb_file_hold(struct rdb_file *file)
{
    file->holder_count++;
    return file;
}

struct rdb_file *rdb_file_request_named(struct rdb_maker *maker, const char *path,
                                        const char *temporary_path, publish_fn *publish)
{
    struct rdb_file *file = memory_zeroed(1, sizeof *file);
    file->maker = maker;
    file->version_max = RDB_VERSION_REDIS_MAX;
    file->worker.disk = maker->recorder->disk;
    rdb_output_init(&file->output, file->worker.disk, path, temporary_path, publish);
    TAILQ_INSERT_TAIL(&maker->files, file, in_maker);
    /* Nothing else may be about to cause a tick. */
    file->worker.disk->wake(file->worker.disk);
    return rdb_file_hold(file);
}

struct rdb_file *rdb_file_request(struct rdb_maker *maker, enum rdb_version version_max)
{
    struct rdb_file *file;
    TAILQ_FOREACH (file, &maker->files, in_maker) {
        if (file->phase == RDB_FILE_WAITING && file->output.publish == NULL &&
            file->version_max == version_max)
            return rdb_file_hold(file);
    }
    char *path = node_file_path(maker->recorder->sync->config, UNNAMED_SUFFIX);
    file = rdb_file_request_named(maker, path, path, NULL);
    file->version_max = version_max;
    free(path);
    return file;
}

static void drop_drafts(struct rdb_file *file)
{
    drafts_destroy(file->drafts);
    file->drafts = NULL;
}

static void fail(struct rdb_file *file, int error)
{
    struct rdb_maker *maker = file->maker;
    if (file->phase >= RDB_FILE_WHOLE)
        return;
    if (file->drafts != NULL) {
        if (store_of(maker)->moment != NULL)
            moment_abandon(store_of(maker));
        drop_drafts(file);
    }
    if (maker->making == file)
        maker->making = NULL;
    file->phase = RDB_FILE_FAILED;
    file->error = error;
}

void rdb_file_release(struct rdb_file *file)
{
    if (--file->holder_count > 0)
        return;
    fail(file, ECANCELED);
    file->worker.disk->wake(file->worker.disk);
}

void rdb_maker_cancel(struct rdb_maker *maker)
{
    struct rdb_file *file;
    TAILQ_FOREACH (file, &maker->files, in_maker)
        fail(file, ECANCELED);
}

ssize_t rdb_file_read(const struct rdb_file *file, void *bytes, size_t len, uint64_t offset)
{
    struct disk *disk = file->worker.disk;
    return disk->ops->read(disk, file->output.file.descriptor, bytes, len, offset);
}

void rdb_file_describe_error(const struct rdb_file *file, struct buffer *text)
{
    data_file_describe_error(&file->output.file, file->error, text);
}

/* Making */

static void start(struct rdb_file *file)
{
    struct rdb_maker *maker = file->maker;
    struct replication *replication = &maker->recorder->sync->replication;
    replication_seal(replication);
    file->state = replication_stored_state(replication);
    file->change_count = store_of(maker)->change_count;
    file->drafts = drafts_start(store_of(maker), file->version_max, &file->state,
                                file->output.publish != NULL ? DRAFT_ALL_KEYS : DRAFT_OWNED_KEYS);
    file->phase = RDB_FILE_MAKING;
    maker->making = file;
    if (maker->on_moment != NULL)
        maker->on_moment(maker->on_moment_context, file);
}

static int write_drafts(void *output)
{
    return rdb_output_write(output);
}

static int close_output(void *output)
{
    rdb_output_close(output);
    return 0;
}

static void take_result(struct rdb_file *file)
{
    int error;
    if (!worker_take_result(&file->worker, &error))
        return;
    draft_list_free(&file->output.drafts);
    file->handed_bytes = 0;
    file->maker->has_advanced = true;
    if (error != 0) {
        fail(file, error);
    } else if (file->phase == RDB_FILE_MAKING && file->drafts == NULL) {
        file->phase = RDB_FILE_WHOLE;
        file->version = file->output.version;
        file->size = file->output.file.size;
        file->maker->making = NULL;
    }
}

static void keep_worker_busy(struct rdb_file *file)
{
    take_result(file);
    if (file->drafts == NULL || file->worker.has_job)
        return;
    bool is_over = store_of(file->maker)->moment == NULL;
    file->handed_bytes = rdb_output_take(&file->output, file->drafts, is_over, JOB_BYTES);
    if (file->output.is_last)
        drop_drafts(file);
    else if (file->handed_bytes == 0)
        return;
    file->handed_at_us = file->maker->recorder->now_us;
    worker_run(&file->worker, write_drafts, &file->output);
}

bool rdb_maker_step(struct rdb_maker *maker)
{
    struct store *store = store_of(maker);
    if (store->moment == NULL)
        return false;
    if (!rdb_maker_is_copying(maker)) {
        if (moment_step(store))
            return true;
        maker->recorder->disk->wake(maker->recorder->disk);
        return false;
    }
    struct rdb_file *file = maker->making;
    bool has_room = drafts_ready_bytes(file->drafts) < AHEAD_BYTES;
    if (has_room) {
        moment_step(store);
        maker->has_advanced = true;
    }
    keep_worker_busy(file);
    return has_room || !rdb_maker_is_copying(maker) ||
           drafts_ready_bytes(file->drafts) < AHEAD_BYTES;
}

static size_t backlog_bytes(const struct rdb_file *file)
{
    return file->handed_bytes + (file->drafts != NULL ? drafts_bytes(file->drafts) : 0);
}

size_t rdb_maker_memory_bytes(const struct rdb_maker *maker)
{
    return maker->making != NULL ? backlog_bytes(maker->making) : 0;
}

static bool has_stalled(const struct rdb_file *file)
{
    return file->worker.has_job &&
           recorder_is_due(file->maker->recorder, file->handed_at_us + DISK_STALL_US);
}

/* True once it is gone. */
static bool carry_on_closing(struct rdb_file *file)
{
    if (file->worker.has_job)
        return false;
    if (!file->is_closing) {
        file->is_closing = true;
        worker_run(&file->worker, close_output, &file->output);
        return false;
    }
    TAILQ_REMOVE(&file->maker->files, file, in_maker);
    worker_free(&file->worker);
    rdb_output_free(&file->output);
    free(file);
    return true;
}

void rdb_maker_tick(struct rdb_maker *maker)
{
    struct rdb_file *waiting = NULL;
    bool is_free = maker->recorder->sync->replication.whole && store_of(maker)->moment == NULL;
    for (struct rdb_file *each = TAILQ_FIRST(&maker->files), *next; each != NULL; each = next) {
        next = TAILQ_NEXT(each, in_maker);
        keep_worker_busy(each);
        if (each->drafts != NULL && has_stalled(each) && backlog_bytes(each) > DISK_BACKLOG_MAX)
            fail(each, DISK_OUTRUN);
        if (each->holder_count == 0 && carry_on_closing(each))
            continue;
        /* Until a failed one is closed, it may have the temporary name of the next. */
        is_free &=
            each->phase != RDB_FILE_MAKING &&
            (each->phase != RDB_FILE_FAILED || (each->holder_count > 0 && !each->worker.has_job));
        if (each->phase == RDB_FILE_WAITING && waiting == NULL)
            waiting = each;
    }
    if (is_free && waiting != NULL)
        start(waiting);
}

void rdb_maker_free(struct rdb_maker *maker)
{
    rdb_maker_cancel(maker);
    for (struct rdb_file *each = TAILQ_FIRST(&maker->files), *next; each != NULL; each = next) {
        next = TAILQ_NEXT(each, in_maker);
        for (take_result(each); !carry_on_closing(each); take_result(each))
            maker->recorder->disk->ops->wait(maker->recorder->disk);
    }
}

/* Commands */

bool rdb_maker_must_wait(struct rdb_maker *maker, unsigned database, struct slice key, bool is_edit)
{
    if (!rdb_maker_is_copying(maker) || has_stalled(maker->making))
        return false;
    struct store *store = store_of(maker);
    size_t allowed_bytes = MAX(BEHIND_BYTES, heap_used_bytes(store->heap) / BEHIND_SHARE);
    bool is_behind = backlog_bytes(maker->making) > allowed_bytes;
    enum key_debt debt = moment_hasten(store, database, key);
    bool waits = debt == DEBT_LARGE ? is_edit || moment_held_bytes(store->moment) > allowed_bytes
                                    : debt == DEBT_SMALL && is_behind;
    maker->has_held_command |= waits;
    return waits;
}

bool rdb_maker_releases_commands(struct rdb_maker *maker)
{
    bool releases =
        maker->has_held_command &&
        (maker->has_advanced || !rdb_maker_is_copying(maker) || has_stalled(maker->making));
    maker->has_held_command &= !releases;
    maker->has_advanced = false;
    return releases;
}
