#include "node/persist/redis/import.h"

#include "node/persist/redis/files.h"
#include "node/persist/redis/replay.h"
#include "node/persist/redis/snapshot.h"
#include "proto/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

enum {
    READ_LEN = 256 << 10
};

enum phase {
    OPENING,
    IN_SNAPSHOT,
    IN_COMMANDS,
};

struct import {
    struct store *store;
    const struct config *config;
    const struct log *log;
    struct redis_files files;
    bool takes_torn_tail;
    size_t file_index;
    uint64_t read_bytes; /* of all files */

    enum phase phase;
    int descriptor;
    uint64_t offset; /* of the input's first byte */
    struct buffer input;
    struct redis_snapshot snapshot;
    struct redis_replay *replay;
};

static struct import *create(struct store *store, const struct config *config,
                             const struct log *log, struct redis_files files, bool are_found)
{
    if (!are_found || redis_files_count(&files) == 0) {
        redis_files_free(&files);
        return NULL;
    }
    store->loading = false; /* unlike a full copy, commands find every key whole */
    struct import *import = memory_allocate(sizeof *import);
    *import = (struct import){store, config, log, files, .descriptor = -1};
    return import;
}

struct import *import_open(struct store *store, const struct config *config, bool takes_rdb,
                           const struct log *log, struct buffer *error)
{
    struct redis_files files = {0};
    bool are_found = redis_files_find(&files, config, takes_rdb, error);
    struct import *import = create(store, config, log, files, are_found);
    if (import != NULL)
        import->takes_torn_tail = config->aof_load_truncated;
    return import;
}

struct import *import_open_path(struct store *store, const struct config *config,
                                const struct log *log, const char *path, struct buffer *error)
{
    struct redis_files files = {0};
    bool are_found = redis_files_at(&files, path, error);
    return create(store, config, log, files, are_found);
}

void import_warn_if_newer(const struct config *config, bool takes_rdb, const struct log *log,
                          const char *own_path)
{
    struct redis_files files = {0};
    struct buffer error = {0};
    if (redis_files_find(&files, config, takes_rdb, &error) && redis_files_count(&files) > 0 &&
        file_written_at_ns(redis_files_last(&files)) > file_written_at_ns(own_path))
        log_warning(log,
                    "%s is newer than %s, but is not loaded. To load it, stop the node and move "
                    "lapse's own files out of that folder",
                    redis_files_last(&files), own_path);
    redis_files_free(&files);
    buffer_free(&error);
}

static const char *current_path(const struct import *import)
{
    return redis_files_path(&import->files, import->file_index);
}

static enum load_status fail(const struct import *import, const char *cause, struct buffer *error)
{
    buffer_printf(error, "%s, offset %" PRIu64 ": %s", current_path(import), import->offset, cause);
    return LOAD_FAILED;
}

static void close_file(struct import *import)
{
    if (import->descriptor >= 0)
        close(import->descriptor);
    import->descriptor = -1;
    import->phase = OPENING;
    import->offset = import->input.len = 0;
    redis_snapshot_close(&import->snapshot);
    redis_replay_destroy(import->replay);
    import->replay = NULL;
}

static enum load_status next_file(struct import *import)
{
    close_file(import);
    return ++import->file_index < redis_files_count(&import->files) ? LOAD_MORE : LOAD_DONE;
}

static void take_up_to(struct import *import, struct slice rest)
{
    import->offset += import->input.len - rest.len;
    buffer_drop_front(&import->input, import->input.len - rest.len);
}

static enum load_status take_snapshot(struct import *import, bool has_ended, struct buffer *error)
{
    struct slice rest = buffer_slice(&import->input);
    enum rdb_status status = redis_snapshot_read(&import->snapshot, &rest);
    take_up_to(import, rest);
    if (status == RDB_BAD) {
        fail(import, "", error);
        redis_snapshot_explain(&import->snapshot, error);
        return LOAD_FAILED;
    }
    if (status == RDB_INCOMPLETE)
        return has_ended ? fail(import, "the snapshot is cut short", error) : LOAD_MORE;
    import->phase = IN_COMMANDS;
    return import->files.is_log ? LOAD_MORE : next_file(import);
}

static enum load_status take_commands(struct import *import, bool has_ended, struct buffer *error)
{
    if (import->input.len == 0)
        return has_ended ? next_file(import) : LOAD_MORE;
    if (import->replay == NULL)
        import->replay = redis_replay_create(import->store, import->config, import->log);
    import->replay->is_from_redis_8 = import->snapshot.is_from_redis_8;
    struct slice rest = buffer_slice(&import->input);
    enum rdb_status status = redis_replay_run(import->replay, &rest);
    take_up_to(import, rest);
    if (status == RDB_BAD)
        return fail(import, import->replay->problem.data, error);
    if (status == RDB_OK || !has_ended)
        return LOAD_MORE;
    if (import->file_index + 1 < redis_files_count(&import->files))
        return fail(import, "a command is cut short, and this is not the last file", error);
    if (!import->takes_torn_tail)
        return fail(import,
                    "its last write is cut short. A node drops that write with "
                    "--aof-load-truncated yes",
                    error);
    log_warning(import->log,
                "%s ends in an unfinished write: leaving out %zu bytes from offset %" PRIu64,
                current_path(import), import->input.len, import->offset);
    return next_file(import);
}

static enum load_status step(struct import *import, struct buffer *error)
{
    if (import->descriptor < 0) {
        log_notice(import->log, "Importing %s", current_path(import));
        import->descriptor = open(current_path(import), O_RDONLY | O_CLOEXEC);
    }
    ssize_t len = import->descriptor < 0 ? -1
                                         : read(import->descriptor,
                                                buffer_reserve(&import->input, READ_LEN), READ_LEN);
    if (len < 0)
        return errno == EINTR ? LOAD_MORE : fail(import, strerror(errno), error);
    import->input.len += (size_t)len;
    import->read_bytes += (size_t)len;
    if (import->phase == OPENING) {
        bool starts_with_snapshot =
            !import->files.is_log ||
            (import->file_index == 0 && rdb_is_file(buffer_slice(&import->input)));
        import->phase = starts_with_snapshot ? IN_SNAPSHOT : IN_COMMANDS;
        if (starts_with_snapshot)
            redis_snapshot_open(&import->snapshot, import->store);
    }
    return import->phase == IN_SNAPSHOT ? take_snapshot(import, len == 0, error)
                                        : take_commands(import, len == 0, error);
}

enum load_status import_step(struct import *import, struct buffer *error)
{
    enum load_status status = step(import, error);
    if (status == LOAD_FAILED)
        close_file(import);
    return status;
}

struct load_progress import_progress(const struct import *import)
{
    return (struct load_progress){import->read_bytes, import->files.total_bytes};
}

void import_close(struct import *import)
{
    close_file(import);
    redis_files_free(&import->files);
    buffer_free(&import->input);
    free(import);
}
