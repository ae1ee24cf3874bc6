/* What goes into a recording. recording_writes.c gets it to the disk. */
#include "node/persist/aof/recording.h"

#include "node/sync/copy.h"
#include "proto/memory.h"

enum {
    /* Small writes keep a worker from holding up the keyspace's thread on a shared core. */
    COPY_CHUNK_BYTES = 64 << 10,
    PARTS_AT_ONCE = 16,
    /* The wall clock has moved against the cluster time, which a restart must know. */
    CLOCK_SHIFT_US = 50 * 1000,
};

static struct replication *replication_of(const struct recording *recording)
{
    return &recording->recorder->sync->replication;
}

void recording_detach(struct recording *recording)
{
    if (recording->copy != NULL)
        copy_close(recording->copy);
    recording->copy = NULL;
    feed_close(&recording->feed);
}

static void gather_state(struct recording *recording, bool is_first)
{
    const struct replication *replication = replication_of(recording);
    recording->state = replication_stored_state(replication);
    struct frame frame = {.type = FRAME_WELCOME};
    frame.welcome = (struct welcome){
        .history = recording->state.history,
        .full = is_first,
        .offset = recording->gathered_offset,
        .clock.stamp = clock_stamp(&replication->clock),
        .sources = recording->state.sources,
        .file_clock = recording->state.clock,
    };
    frame_encode(&frame, &recording->gathered);
}

static bool state_is_outdated(const struct recording *recording)
{
    const struct replication *replication = replication_of(recording);
    const struct stored_state *state = &recording->state;
    struct file_clock clock = clock_for_file(&replication->clock);
    return history_last(&replication->history).id != history_last(&state->history).id ||
           !lineage_equal(&replication->sources, &state->sources) ||
           llabs(clock.wall_offset_us - state->clock.wall_offset_us) > CLOCK_SHIFT_US ||
           clock.date_offset_ms != state->clock.date_offset_ms;
}

static void gather_log(struct recording *recording)
{
    /* It goes first, or a torn file could credit changes to an old term or to a primary. */
    if (!recording->ends_inside_unit && state_is_outdated(recording))
        gather_state(recording, false);
    while (!feed_is_empty(&recording->feed)) {
        struct iovec parts[PARTS_AT_ONCE];
        size_t count = feed_peek(&recording->feed, parts, PARTS_AT_ONCE);
        size_t len_before = recording->gathered.len;
        for (size_t i = 0; i < count; i++)
            buffer_append(&recording->gathered,
                          (struct slice){parts[i].iov_base, parts[i].iov_len});
        feed_consume(&recording->feed, recording->gathered.len - len_before);
    }
}

void recording_gather(struct recording *recording)
{
    if (recording->feed.log == NULL)
        return;
    replication_seal(replication_of(recording));
    gather_log(recording);
    recording->gathered_offset = replication_of(recording)->log.end;
    recording->ends_inside_unit = false;
}

/* The offset stays, or a write would count as stored before the end of its unit is. */
void recording_gather_part(struct recording *recording)
{
    gather_log(recording);
    recording->ends_inside_unit = true;
}

static struct recording *create(struct recorder *recorder, const char *path, uint64_t size)
{
    struct recording *recording = memory_zeroed(1, sizeof *recording);
    recording->recorder = recorder;
    recording->size = size;
    recording->writer.disk = recording->syncer.disk = recorder->disk;
    data_file_init(&recording->file, recorder->disk, path, size);
    replication_attach(replication_of(recording), &recording->feed);
    recording->gathered_offset = recording->batch_offset = recording->feed.offset;
    if (size == 0)
        format_append_header(&recording->gathered);
    gather_state(recording, size == 0);
    return recording;
}

struct recording *recording_start(struct recorder *recorder, const char *path)
{
    struct recording *recording = create(recorder, path, 0);
    recording->has_room = true;
    recording->copy = copy_open(replication_of(recording), recorder->sync->store, &recording->feed);
    return recording;
}

struct recording *recording_resume(struct recorder *recorder, const char *path, uint64_t size)
{
    struct recording *recording = create(recorder, path, size);
    recording->phase = RECORDING_PUBLISHED;
    return recording;
}

bool recording_copy(struct recording *recording)
{
    if (recording->phase != RECORDING_COPYING || !recording->has_room)
        return false;
    bool is_done = copy_step(recording->copy, COPY_CHUNK_BYTES) == WALK_DONE;
    recording_gather(recording);
    if (!is_done)
        return true;
    copy_insert_end(replication_of(recording), &recording->feed);
    recording_gather(recording);
    recording->phase = RECORDING_COPIED;
    copy_close(recording->copy);
    recording->copy = NULL;
    return false;
}

bool recording_fits_history(const struct recording *recording)
{
    const struct replication *replication = replication_of(recording);
    struct position position =
        history_position(&recording->state.history, recording->gathered_offset);
    return recording->feed.log == NULL ||
           (replication->whole && history_judge(&replication->history, position) == HISTORY_HOLDS);
}

size_t recording_memory_bytes(const struct recording *recording)
{
    return recording != NULL ? recording->gathered.capacity + recording->batch.capacity : 0;
}

void recording_close(struct recording *recording, bool flush)
{
    recording->flushes = flush && recording->phase == RECORDING_PUBLISHED;
    if (recording->flushes && recording_fits_history(recording))
        recording_gather(recording);
    recording_detach(recording);
    LIST_INSERT_HEAD(&recording->recorder->closing, recording, in_closing);
}

void recording_free(struct recording *recording)
{
    worker_free(&recording->writer);
    worker_free(&recording->syncer);
    data_file_free(&recording->file);
    buffer_free(&recording->gathered);
    buffer_free(&recording->batch);
    free(recording);
}
