/* Gets what a recording has gathered to the disk, by orders to its workers. */
#include "node/persist/aof/recording.h"

enum {
    KEPT_BUFFER_BYTES = 4 << 20,
    /* With more live changes than this waiting for the disk, writers wait too. */
    BEHIND_BYTES = 16 << 20,
};

#define RETRY_US (100 * US_PER_MS)
#define SYNC_PERIOD_US US_PER_SECOND

/* The workers' jobs */

static int carry_out_order(void *context)
{
    struct recording *recording = context;
    int error = data_file_append(&recording->file, buffer_slice(&recording->batch));
    if (error != 0)
        return error;
    recording->batch.len = 0;
    if (recording->order == ORDER_APPEND)
        return 0;
    return recording->order == ORDER_PUBLISH ? data_file_publish(&recording->file)
                                             : data_file_sync(&recording->file);
}

static int close_file(void *context)
{
    struct recording *recording = context;
    int error = recording->flushes ? carry_out_order(recording) : 0;
    data_file_close(&recording->file);
    return error;
}

static int sync_file(void *file)
{
    return data_file_sync(file);
}

/* On the keyspace's thread */

static void give_up(struct recording *recording, int error)
{
    recording_detach(recording);
    buffer_free(&recording->gathered);
    recording->phase = RECORDING_BROKEN;
    recording->error = error;
    recording->failure_count++;
}

static void give_order(struct recording *recording, enum write_order order)
{
    /* A batch that could not be written is tried again as it is. */
    if (recording->batch.len == 0) {
        struct buffer spare = recording->batch;
        if (spare.capacity > KEPT_BUFFER_BYTES)
            buffer_free(&spare);
        recording->batch = recording->gathered;
        recording->gathered = spare;
        recording->batch_offset = recording->gathered_offset;
        recording->ordered_at_us = recording->recorder->now_us;
    }
    recording->order = order;
    worker_run(&recording->writer, carry_out_order, recording);
}

static void note_synced(struct recording *recording, uint64_t offset)
{
    if (offset > recording->synced_offset)
        recording->synced_offset = offset;
}

static void take_write_result(struct recording *recording, int error)
{
    recording->size = recording->file.size;
    recording->displaced_old = recording->file.is_published;
    if (recording->phase == RECORDING_BROKEN)
        return;
    bool can_retry = recording->phase == RECORDING_PUBLISHED && recording->batch.len > 0;
    if (error != 0 && !can_retry) {
        give_up(recording, error);
        return;
    }
    recording->error = error;
    if (error != 0) {
        recording->failure_count++;
        recording->retry_at_us = recording->recorder->now_us + RETRY_US;
        return;
    }
    recording->written_offset = recording->batch_offset;
    recording->has_unsynced_bytes = recording->order == ORDER_APPEND;
    if (recording->order == ORDER_APPEND)
        return;
    note_synced(recording, recording->batch_offset);
    if (recording->order == ORDER_PUBLISH)
        recording->phase = RECORDING_PUBLISHED;
    else if (recording->phase == RECORDING_COPIED)
        recording->phase = RECORDING_SETTLED;
}

static void take_results(struct recording *recording)
{
    int error;
    if (worker_take_result(&recording->writer, &error))
        take_write_result(recording, error);
    if (!worker_take_result(&recording->syncer, &error) || recording->phase == RECORDING_BROKEN)
        return;
    struct recorder *recorder = recording->recorder;
    recorder->slow_sync_count += recorder->now_us > recording->sync_at_us + SYNC_PERIOD_US;
    if (error != 0)
        give_up(recording, error);
    else
        note_synced(recording, recording->syncing_offset);
}

static bool has_unwritten_bytes(const struct recording *recording)
{
    return recording->gathered.len > 0 || recording->batch.len > 0;
}

static void order_for_new_file(struct recording *recording)
{
    if (recording->phase == RECORDING_COPYING) {
        if (has_unwritten_bytes(recording))
            give_order(recording, ORDER_APPEND);
    } else if (recording->phase == RECORDING_COPIED) {
        give_order(recording, ORDER_SYNC);
    } else {
        recording->phase = RECORDING_PUBLISHING;
        give_order(recording, ORDER_PUBLISH);
    }
}

static void order_for_published_log(struct recording *recording, enum append_fsync policy)
{
    bool syncs = policy == FSYNC_ALWAYS;
    /* Of two syncs at once, only one would learn of a failure. */
    if (!recorder_is_due(recording->recorder, recording->retry_at_us) ||
        (syncs && recording->syncer.has_job))
        return;
    if (has_unwritten_bytes(recording) || (syncs && recording->has_unsynced_bytes))
        give_order(recording, syncs ? ORDER_SYNC : ORDER_APPEND);
}

static void keep_writer_busy(struct recording *recording, enum append_fsync policy)
{
    if (recording->phase == RECORDING_PUBLISHED)
        order_for_published_log(recording, policy);
    else
        order_for_new_file(recording);
}

static void sync_each_second(struct recording *recording)
{
    struct recorder *recorder = recording->recorder;
    if (!recording->has_unsynced_bytes || recording->syncer.has_job ||
        (recording->writer.has_job && recording->order != ORDER_APPEND) ||
        !recorder_is_due(recorder, recording->sync_at_us))
        return;
    recording->has_unsynced_bytes = false;
    recording->syncing_offset = recording->written_offset;
    recording->sync_at_us = recorder->now_us + SYNC_PERIOD_US;
    worker_run(&recording->syncer, sync_file, &recording->file);
}

static bool has_stalled(const struct recording *recording)
{
    return recording->gathered.len > DISK_BACKLOG_MAX &&
           (recording->writer.has_job || recording->error != 0) &&
           recording->recorder->now_us - recording->ordered_at_us > DISK_STALL_US;
}

/* The copy gets as much of a slow disk as the live changes do, or it would never end. */
static void note_backlog(struct recording *recording)
{
    uint64_t live_bytes = recording->gathered_offset - recording->batch_offset;
    recording->has_room = recording->gathered.len <= 2 * live_bytes;
    if (live_bytes <= BEHIND_BYTES)
        recording->behind_since_us = 0;
    else if (recording->behind_since_us == 0)
        recording->behind_since_us = recording->recorder->now_us;
}

bool recording_holds_writers(const struct recording *recording)
{
    return recording != NULL && recording->feed.log != NULL && recording->behind_since_us != 0 &&
           !recorder_is_due(recording->recorder, recording->behind_since_us + DISK_STALL_US);
}

/* False if it takes too long or fails, which is left for the next tick to find. */
static bool await_write(struct recording *recording)
{
    struct worker *writer = &recording->writer;
    for (int64_t waited_us = 0; writer->has_job && !worker_is_done(writer);
         waited_us += DISK_WAIT_US) {
        if (waited_us > DISK_STALL_US)
            return false;
        writer->disk->ops->wait(writer->disk);
    }
    int error;
    if (writer->has_job && writer->error == 0 && worker_take_result(writer, &error))
        take_write_result(recording, error);
    return !writer->has_job;
}

void recording_drain(struct recording *recording)
{
    if (feed_log_bytes(&recording->feed) < BEHIND_BYTES || recording->cannot_drain)
        return;
    recording->cannot_drain = recording->phase == RECORDING_PUBLISHING || recording->error != 0 ||
                              !recording_fits_history(recording) || !await_write(recording);
    if (recording->cannot_drain)
        return;
    recording_gather_part(recording);
    give_order(recording, ORDER_APPEND);
}

void recording_tick(struct recording *recording, enum append_fsync policy)
{
    recording->cannot_drain =
        recording->writer.has_job &&
        recording->recorder->now_us - recording->ordered_at_us > DISK_STALL_US;
    take_results(recording);
    recording_gather(recording);
    if (has_stalled(recording))
        give_up(recording, recording->error != 0 ? recording->error : DISK_OUTRUN);
    if (recording->phase == RECORDING_BROKEN)
        return;
    if (!recording->writer.has_job)
        keep_writer_busy(recording, policy);
    note_backlog(recording);
    if (recording->phase == RECORDING_PUBLISHED && policy == FSYNC_EVERYSEC)
        sync_each_second(recording);
}

bool recording_is_durable(const struct recording *recording)
{
    return recording->phase == RECORDING_PUBLISHED && recording->error == 0 &&
           recording->gathered.len == 0 && !recording->has_unsynced_bytes &&
           !recording->writer.has_job && !recording->syncer.has_job;
}

/* True once the file is closed, and the recording can be freed. */
static bool carry_on_closing(struct recording *recording)
{
    int error = 0;
    worker_take_result(&recording->syncer, &error);
    if (worker_take_result(&recording->writer, &error) && recording->order == ORDER_CLOSE) {
        if (error != 0)
            log_warning(recording->recorder->log, "The last changes did not reach %s: %s",
                        recording->file.path, strerror(error));
        return true;
    }
    if (recording->writer.has_job || recording->syncer.has_job)
        return false;
    if (recording->flushes)
        buffer_append(&recording->batch, buffer_slice(&recording->gathered));
    recording->order = ORDER_CLOSE;
    worker_run(&recording->writer, close_file, recording);
    return false;
}

void recordings_close_some(struct recorder *recorder)
{
    for (struct recording *each = LIST_FIRST(&recorder->closing), *next; each; each = next) {
        next = LIST_NEXT(each, in_closing);
        if (!carry_on_closing(each))
            continue;
        LIST_REMOVE(each, in_closing);
        recording_free(each);
    }
}
