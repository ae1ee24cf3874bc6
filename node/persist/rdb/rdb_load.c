#include "node/persist/rdb/rdb_load.h"

#include <inttypes.h>

enum {
    READ_BYTES = 128 << 10,
    RECORD_BYTES_MIN = 3,
};

static enum load_status fail(const struct rdb_load *load, const char *cause, struct buffer *error)
{
    buffer_printf(error, "Cannot load %s at offset %" PRIu64 ": %s", load->path,
                  load->progress.done_bytes, cause);
    return LOAD_FAILED;
}

bool rdb_load_open(struct rdb_load *load, struct disk *disk, const char *path,
                   const struct stored_state *state, struct store *staging, struct buffer *error)
{
    *load = (struct rdb_load){disk, path, .descriptor = disk->ops->open(disk, path, OPEN_TO_READ)};
    int64_t size = load->descriptor >= 0 ? disk->ops->size(disk, load->descriptor) : -1;
    if (size < 0) {
        fail(load, strerror(errno), error);
        return false;
    }
    load->progress.total_bytes = (uint64_t)size;
    staging->loading = false;
    staging->date_offset_ms = state->clock.date_offset_ms;
    redis_snapshot_open(&load->snapshot, staging);
    load->snapshot.reservable_count = (uint64_t)size / RECORD_BYTES_MIN;
    return true;
}

static enum load_status step(struct rdb_load *load, struct buffer *error)
{
    struct buffer *input = &load->input;
    struct load_progress *progress = &load->progress;
    ssize_t len =
        load->disk->ops->read(load->disk, load->descriptor, buffer_reserve(input, READ_BYTES),
                              READ_BYTES, progress->done_bytes + input->len);
    if (len <= 0)
        return fail(load, len < 0 ? strerror(errno) : "it ends before all of its data", error);
    input->len += (size_t)len;
    struct slice rest = buffer_slice(input);
    enum rdb_status status = redis_snapshot_read(&load->snapshot, &rest);
    progress->done_bytes += input->len - rest.len;
    buffer_drop_front(input, input->len - rest.len);
    if (status == RDB_INCOMPLETE)
        return LOAD_MORE;
    if (status == RDB_OK)
        return progress->done_bytes == progress->total_bytes
                   ? LOAD_DONE
                   : fail(load, "it has bytes after the end of its data", error);
    fail(load, "", error);
    redis_snapshot_explain(&load->snapshot, error);
    return LOAD_FAILED;
}

enum load_status rdb_load_step(struct rdb_load *load, struct buffer *error)
{
    enum load_status status = step(load, error);
    if (status != LOAD_MORE)
        redis_snapshot_close(&load->snapshot);
    return status;
}

void rdb_load_close(struct rdb_load *load)
{
    if (load->path != NULL && load->descriptor >= 0)
        load->disk->ops->close(load->disk, load->descriptor);
    redis_snapshot_close(&load->snapshot);
    buffer_free(&load->input);
    *load = (struct rdb_load){0};
}
