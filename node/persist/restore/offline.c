#include "node/persist/restore/offline.h"

#include "node/persist/aof/reader.h"
#include "node/persist/disk/format.h"
#include "node/persist/redis/files.h"
#include "node/persist/redis/import.h"
#include "node/persist/restore/export.h"
#include "node/persist/restore/restore.h"
#include "replication/clock.h"
#include "replication/history.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

struct offline_tool {
    const char *flag;
    /* Appends to the report what it has found or done, or why it has failed. */
    bool (*run)(const char *path, const struct config *config, struct buffer *report);
};

static void describe_contents(const char *path, const char *format, const struct store *store,
                              const struct stored_state *state, struct buffer *report)
{
    char token[POSITION_TOKEN_SIZE];
    position_format(history_position(&state->history, state->offset), token);
    char date[sizeof "-2147483648-01-01 00:00:00"];
    time_t seconds = (state->clock.time_us + state->clock.wall_offset_us) / US_PER_SECOND;
    struct tm parts;
    strftime(date, sizeof date, "%F %T", gmtime_r(&seconds, &parts));
    buffer_printf(report, "%s is sound: format %s, %zu keys, last written %s UTC, at position %s",
                  path, format, store_key_count(store), date, token);
}

static bool check_snapshot(const char *path, const struct stored_state *state,
                           struct store *staging, struct buffer *report)
{
    struct disk disk = {&system_disk_ops, NULL};
    struct rdb_load load;
    enum load_status status =
        rdb_load_open(&load, &disk, path, state, staging, report) ? LOAD_MORE : LOAD_FAILED;
    while (status == LOAD_MORE)
        status = rdb_load_step(&load, report);
    rdb_load_close(&load);
    if (status == LOAD_DONE)
        describe_contents(path, "RDB", staging, state, report);
    return status == LOAD_DONE;
}

static bool check_frames(const char *path, struct store *staging, struct buffer *report)
{
    struct disk disk = {&system_disk_ops, NULL};
    struct reader reader;
    enum load_status status =
        reader_open(&reader, &disk, path, staging, report) ? LOAD_MORE : LOAD_FAILED;
    while (status == LOAD_MORE)
        status = reader_step(&reader, report);
    bool is_sound = status == LOAD_DONE && reader_torn_bytes(&reader) == 0;
    if (is_sound)
        describe_contents(path, "1", staging, &reader.replay.state, report);
    else if (status == LOAD_DONE)
        buffer_printf(report,
                      "%s has a torn tail of %" PRIu64 " bytes at offset %" PRIu64
                      ". The %zu keys before it are sound, and a node cuts the tail off its log",
                      path, reader_torn_bytes(&reader), reader.position, store_key_count(staging));
    reader_close(&reader);
    return is_sound;
}

static bool check_redis(const char *path, struct store *staging, const struct config *config,
                        struct buffer *report)
{
    struct import *import = import_open_path(staging, config, NULL, path, report);
    if (import == NULL)
        return false;
    enum load_status status = LOAD_MORE;
    while (status == LOAD_MORE)
        status = import_step(import, report);
    import_close(import);
    if (status == LOAD_DONE)
        buffer_printf(report, "%s is sound: %zu keys, in the format of Redis", path,
                      store_key_count(staging));
    return status == LOAD_DONE;
}

static struct store *create_store(const struct config *config)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct store *store = store_create(config->databases, (uint64_t)now.tv_nsec);
    store->now_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;
    return store;
}

static bool check(const char *path, const struct config *config, struct buffer *report)
{
    struct store *store = create_store(config);
    struct store *staging = store_create_staging(store);
    struct snapshot_head head = snapshot_peek(&(struct disk){&system_disk_ops, NULL}, path);
    bool is_sound;
    if (head.form == SNAPSHOT_OWN)
        is_sound = check_snapshot(path, &head.state, staging, report);
    else if (head.form != SNAPSHOT_STREAM && redis_files_recognize(path))
        is_sound = check_redis(path, staging, config, report);
    else
        is_sound = check_frames(path, staging, report);
    store_destroy(staging);
    store_destroy(store);
    return is_sound;
}

static bool is_unused(const char *path, struct buffer *report)
{
    bool may_exist = file_may_exist(path);
    if (may_exist)
        buffer_printf(report, "%s exists, or cannot be looked at: name a new file", path);
    return !may_exist;
}

/* As a node that started on this machine now would have it. */
static void resume_time(struct store *store, struct file_clock file)
{
    struct cluster_clock clock;
    clock_init(&clock, (struct instant){store->now_ms * US_PER_MS, 0}, 1);
    clock_resume(&clock, file);
    store->now_ms = clock.now_us / US_PER_MS;
    store->date_offset_ms = clock.date_offset_ms;
}

/* Takes the latest data whatever `appendonly` says, since the flag is easily left out here. */
static bool export_stored(const char *path, enum rdb_version version_max,
                          const struct config *config, struct buffer *report)
{
    char *temporary_path = path_with_suffix(path, TEMPORARY_SUFFIX);
    bool is_new = is_unused(path, report) && is_unused(temporary_path, report);
    free(temporary_path);
    if (!is_new)
        return false;
    struct store *store = create_store(config);
    struct buffer lines = {0};
    struct log log = {.config = config, .capture = &lines};
    struct disk disk = {&system_disk_ops, NULL};
    struct restore restore;
    enum load_status status =
        restore_open(&restore, &disk, store, config, &log, true, report) ? LOAD_MORE : LOAD_FAILED;
    while (status == LOAD_MORE)
        status = restore_step(&restore, report);
    printf("%.*s", SLICE_FORMAT(buffer_slice(&lines)));
    if (status == LOAD_DONE && restore.source == SOURCE_NONE)
        buffer_printf(report, "%s has no data file: set --dir and --dbfilename", config->dir);
    if (status == LOAD_DONE && restore.source != SOURCE_REDIS)
        resume_time(restore.staging, restore_state(&restore)->clock);
    bool is_done = status == LOAD_DONE && restore.source != SOURCE_NONE &&
                   export_rdb(restore.staging, path, version_max, report);
    restore_close(&restore);
    buffer_free(&lines);
    store_destroy(store);
    return is_done;
}

static bool export_for_redis(const char *path, const struct config *config, struct buffer *report)
{
    return export_stored(path, RDB_VERSION_FUNCTIONS, config, report);
}

static bool export_for_valkey(const char *path, const struct config *config, struct buffer *report)
{
    return export_stored(path, RDB_VERSION_VALKEY, config, report);
}

static const struct offline_tool tools[] = {
    {"--check", check},
    {"--export-rdb", export_for_redis},
    {"--export-valkey-rdb", export_for_valkey},
    {0},
};

static const struct offline_tool *find_tool(const char *flag)
{
    for (const struct offline_tool *tool = tools; tool->flag != NULL; tool++) {
        if (slice_is(slice_of(flag), tool->flag))
            return tool;
    }
    return NULL;
}

bool offline_take_task(struct offline_task *task, int *count, char **arguments,
                       struct buffer *error)
{
    *task = (struct offline_task){0};
    int kept = 0;
    for (int i = 0; i < *count; i++) {
        const struct offline_tool *tool = find_tool(arguments[i]);
        if (tool == NULL) {
            arguments[kept++] = arguments[i];
        } else if (task->tool == NULL && i + 1 < *count) {
            *task = (struct offline_task){tool, arguments[++i]};
        } else {
            buffer_printf(error, "command line: %s %s", tool->flag,
                          task->tool == NULL ? "needs the name of a file"
                                             : "comes after another task; run one at a time");
            return false;
        }
    }
    *count = kept;
    return true;
}

bool offline_run(const struct offline_task *task, const struct config *config, struct buffer *error)
{
    if (!task->tool->run(task->path, config, error))
        return false;
    printf("%.*s\n", SLICE_FORMAT(*error));
    error->len = 0;
    return true;
}
