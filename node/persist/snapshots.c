#include "node/persist/snapshots.h"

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

void snapshots_init(struct snapshots *snapshots, struct recorder *recorder)
{
    *snapshots = (struct snapshots){0};
    saver_init(&snapshots->saver, recorder, FILE_SNAPSHOT);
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

enum saver_outcome snapshots_tick(struct snapshots *snapshots)
{
    struct saver *saver = &snapshots->saver;
    struct sync *sync = sync_of(snapshots);
    if (snapshots->data_is_replaced) {
        snapshots->saved_change_count -= store_key_count(sync->store);
        snapshots->is_outdated = sync->config->save.count > 0;
    }
    if (snapshots->data_is_replaced || sync->config->save.count == 0)
        release_flushes(sync, UINT64_MAX);
    snapshots->data_is_replaced = false;
    struct recording *finished;
    if (!saver_is_busy(saver) && sync->replication.whole)
        saver->is_wanted = is_due(snapshots);
    enum saver_outcome outcome = saver_tick(saver, &finished);
    if (outcome == SAVER_DONE) {
        snapshots->saved_change_count = finished->change_count;
        snapshots->is_outdated = false;
        snapshots_note_file(snapshots, &finished->state);
        note_time(snapshots);
    }
    if (outcome != SAVER_NO_NEWS)
        release_flushes(sync, outcome == SAVER_DONE ? finished->state.offset : UINT64_MAX);
    if (finished != NULL)
        recording_close(finished, false);
    return outcome;
}
