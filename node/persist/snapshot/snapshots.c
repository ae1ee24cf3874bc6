#include "node/persist/snapshot/snapshots.h"

#include "node/persist/snapshot/succession.h"

#include <stdlib.h>

/* A restart would misjudge by so much how long the node was down. */
#define CLOCK_SHIFT_US US_PER_SECOND

static struct sync *sync_of(const struct snapshots *snapshots)
{
    return snapshots->saver.recorder->sync;
}

static void note_time(struct snapshots *snapshots)
{
    snapshots->saved_at_us = snapshots->saver.recorder->now_us;
    snapshots->saved_at_seconds =
        sync_of(snapshots)->replication.clock.read.wall_us / US_PER_SECOND;
}

static void release_file(struct saver *saver)
{
    struct snapshots *snapshots = CONTAINER_OF(saver, struct snapshots, saver);
    rdb_file_release(snapshots->file);
    snapshots->file = NULL;
}

void snapshots_init(struct snapshots *snapshots, struct rdb_maker *maker)
{
    *snapshots = (struct snapshots){.maker = maker};
    saver_init(&snapshots->saver, maker->recorder, FILE_SNAPSHOT, release_file);
    note_time(snapshots);
}

void snapshots_note_file(struct snapshots *snapshots, const struct stored_state *state)
{
    snapshots->has_writes = history_has_writes(&state->history);
    snapshots->wall_offset_us = state->clock.wall_offset_us;
}

uint64_t snapshots_unsaved_changes(const struct snapshots *snapshots)
{
    return sync_of(snapshots)->store->change_count - snapshots->saved_change_count;
}

bool snapshots_stop_writes(const struct snapshots *snapshots)
{
    const struct config *config = sync_of(snapshots)->config;
    return snapshots->saver.failures_in_a_row > 0 && !snapshots->saver.was_outrun &&
           config->save.count > 0 && config->stop_writes_on_bgsave_error;
}

static bool clock_has_shifted(const struct snapshots *snapshots)
{
    struct file_clock clock = clock_for_file(&sync_of(snapshots)->replication.clock);
    return snapshots->has_writes &&
           llabs(clock.wall_offset_us - snapshots->wall_offset_us) > CLOCK_SHIFT_US;
}

/* As in Redis, FLUSHALL is answered also if its snapshot fails. */
static void release_flushes(struct sync *sync, uint64_t saved_offset)
{
    if (saved_offset >= sync->last_flush_offset)
        sync->first_flush_offset = sync->last_flush_offset = 0;
    else if (saved_offset >= sync->first_flush_offset)
        sync->first_flush_offset = saved_offset + 1;
}

static bool is_due(struct snapshots *snapshots)
{
    struct recorder *recorder = snapshots->saver.recorder;
    const struct save_rules *rules = &recorder->sync->config->save;
    if (rules->count == 0)
        return false;
    if (recorder->sync->first_flush_offset != 0)
        return true;
    if (snapshots->saver.failures_in_a_row > 0)
        return recorder_is_due(recorder, snapshots->saver.retry_at_us);
    if (snapshots->is_outdated || clock_has_shifted(snapshots))
        return true;
    uint64_t changes = snapshots_unsaved_changes(snapshots);
    for (size_t i = 0; i < rules->count; i++) {
        int64_t period_us = sync_duration_us(rules->items[i].seconds, US_PER_SECOND);
        if (changes >= (uint64_t)rules->items[i].changes &&
            recorder_is_due(recorder, snapshots->saved_at_us + period_us))
            return true;
    }
    return false;
}

static enum saver_outcome start(struct snapshots *snapshots)
{
    struct saver *saver = &snapshots->saver;
    if (!saver_is_busy(saver) && sync_of(snapshots)->replication.whole)
        saver->is_wanted = is_due(snapshots);
    enum saver_outcome outcome = saver_begin(saver);
    if (saver->is_running) {
        char *temporary_path = path_with_suffix(saver->path, TEMPORARY_SUFFIX);
        snapshots->file = rdb_file_request_named(snapshots->maker, saver->path, temporary_path,
                                                 succession_publish);
        free(temporary_path);
    }
    return outcome;
}

static enum saver_outcome take_outcome(struct snapshots *snapshots)
{
    const struct rdb_file *file = snapshots->file;
    if (file->phase < RDB_FILE_WHOLE)
        return SAVER_NO_NEWS;
    enum saver_outcome outcome =
        saver_end(&snapshots->saver, &file->output.file, file->size, file->error);
    if (outcome == SAVER_DONE) {
        snapshots->saved_change_count = file->change_count;
        snapshots->is_outdated = false;
        snapshots_note_file(snapshots, &file->state);
        note_time(snapshots);
        release_flushes(sync_of(snapshots), file->state.offset);
    }
    release_file(&snapshots->saver);
    return outcome;
}

/* A FLUSHALL would wait for it, and the data would stay in memory, only to be saved over. */
static bool precedes_flush(const struct snapshots *snapshots)
{
    const struct rdb_file *file = snapshots->file;
    return file != NULL && file->phase == RDB_FILE_MAKING &&
           file->state.offset < sync_of(snapshots)->first_flush_offset;
}

enum saver_outcome snapshots_tick(struct snapshots *snapshots)
{
    struct sync *sync = sync_of(snapshots);
    if (snapshots->data_is_replaced) {
        snapshots->saved_change_count -= store_key_count(sync->store);
        snapshots->is_outdated = sync->config->save.count > 0;
    }
    if (snapshots->data_is_replaced || sync->config->save.count == 0)
        release_flushes(sync, UINT64_MAX);
    snapshots->data_is_replaced = false;
    /* Keys that a move has brought are about to leave the files of their former shard. */
    if (snapshots->file == NULL && snapshots->reveal_count != sync->store->reveal_count) {
        snapshots->reveal_count = sync->store->reveal_count;
        snapshots->is_outdated |= sync->config->save.count > 0;
    }
    if (precedes_flush(snapshots))
        saver_interrupt(&snapshots->saver);
    enum saver_outcome outcome =
        snapshots->file != NULL ? take_outcome(snapshots) : start(snapshots);
    if (outcome == SAVER_FAILED)
        release_flushes(sync, UINT64_MAX);
    return outcome;
}
