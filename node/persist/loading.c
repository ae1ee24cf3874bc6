/* From a node's start until its files are loaded. */
#include "node/persist/persistence.h"

#include <inttypes.h>

#define PROGRESS_PERIOD_US US_PER_SECOND

bool persistence_open(struct persistence *persistence, struct buffer *error)
{
    persistence->sync->loading = true;
    persistence->load_started_at_us = persistence->load_logged_at_us = persistence->state->now_us;
    set_aside_clear_up(&persistence->set_aside);
    state_note_read(&persistence->note);
    return persistence_claim_files(persistence, error) &&
           restore_open(&persistence->restore, persistence->recorder.disk, persistence->store,
                        persistence->config, persistence->log, persistence->config->appendonly,
                        error);
}

static void log_progress(struct persistence *persistence)
{
    if (persistence->state->now_us - persistence->load_logged_at_us < PROGRESS_PERIOD_US)
        return;
    persistence->load_logged_at_us = persistence->state->now_us;
    struct load_progress progress = restore_progress(&persistence->restore);
    log_notice(persistence->log, "Loading: %" PRIu64 " of %" PRIu64 " MB, %zu keys",
               progress.done_bytes >> 20, progress.total_bytes >> 20,
               store_key_count(persistence->restore.staging));
}

static void restore_position(struct persistence *persistence, const struct stored_state *state)
{
    struct replication *replication = &persistence->sync->replication;
    int64_t lead_us =
        state->clock.time_us + state->clock.wall_offset_us - replication->clock.read.wall_us;
    if (lead_us > US_PER_SECOND)
        log_warning(persistence->log,
                    "The file's clock is %" PRId64 " s ahead of this machine's. Keys keep the "
                    "lifetimes that they had when it was written",
                    lead_us / US_PER_SECOND);
    replication_restore(replication, state);
}

/* Whether the node has less or other data than it stopped with, and not by leaving its log out. */
static bool finds_other_data(const struct persistence *persistence)
{
    const struct replication *replication = &persistence->sync->replication;
    const struct state_note *note = &persistence->note;
    return note->has_stopped &&
           (note->stopped_with_snapshot || !persistence->restore.leaves_log_unread) &&
           !history_has_write(&replication->history, replication->log.end, note->last_write);
}

/* Data that someone has put there stands, also over a crash before it is saved again. */
static void let_restore_stand(struct persistence *persistence, bool is_as_stopped)
{
    struct replication *replication = &persistence->sync->replication;
    struct state_note *note = &persistence->note;
    const struct log *log = persistence->log;
    struct position position = replication_position(replication);
    bool is_other = finds_other_data(persistence);
    if (is_other && replication->replica)
        log_warning(log, "This is not the data that the node stopped with. It is a replica, so it "
                         "will take its primary's: restore a backup on the primary");
    if (replication->replica)
        return;
    if (is_other)
        log_warning(log, "This is not the data that the node stopped with: it counts as restored, "
                         "and the replicas will follow it");
    if (is_other || (!replication->settings.recover && !is_as_stopped))
        state_note_restore(note, position, replication_random_id(replication));
    if (position_equal(note->restored, position))
        replication_mark_restore(replication, note->restore_term_id);
}

static void resume_log(struct persistence *persistence, const struct reader *reader)
{
    if (reader_torn_bytes(reader) > 0)
        log_warning(persistence->log,
                    "Cutting off the last %" PRIu64 " bytes of %s, at offset %" PRIu64
                    ": a write that was not finished",
                    reader_torn_bytes(reader), reader->path, reader->position);
    journal_resume(&persistence->journal, reader->position, reader->copy_size);
}

static void adopt(struct persistence *persistence)
{
    struct restore *restore = &persistence->restore;
    store_adopt(persistence->store, restore->staging);
    restore->staging = NULL;
    if (restore->source == SOURCE_REDIS)
        replication_import(&persistence->sync->replication);
    else
        restore_position(persistence, restore_state(restore));
    snapshots_note_file(&persistence->snapshots, &restore->snapshot);
    /* Or a backup of the file that dbfilename names would have older data, or none. */
    persistence->snapshots.is_outdated =
        restore->snapshot_form == SNAPSHOT_STREAM && persistence->config->save.count > 0;
    if (restore->source == SOURCE_LOG)
        resume_log(persistence, &restore->reader);
    persistence->loaded_key_count = store_key_count(persistence->store);
    persistence->snapshots.saved_change_count = persistence->store->change_count;
    persistence->snapshots.data_is_replaced = restore->source == SOURCE_REDIS;
}

static void finish_load(struct persistence *persistence)
{
    if (persistence->config->expire_strategy != EXPIRE_TIMER &&
        !persistence->sync->replication.replica)
        persistence->sweep_until_ms = persistence->store->now_ms;
    log_notice(persistence->log, "Loaded %zu keys in %" PRId64 " ms", persistence->loaded_key_count,
               (persistence->state->now_us - persistence->load_started_at_us) / US_PER_MS);
}

static void await_replicas(struct persistence *persistence)
{
    struct replication *replication = &persistence->sync->replication;
    struct state_note *note = &persistence->note;
    bool is_as_stopped =
        note->has_stopped && position_equal(replication->history.written, note->last_write);
    if (history_has_writes(&replication->history) && persistence->restore.source != SOURCE_REDIS)
        let_restore_stand(persistence, is_as_stopped);
    struct buffer expected = {0};
    state_note_start(note, &expected);
    replication_await_replicas(replication, BUFFER_ITEMS(&expected, uint64_t),
                               BUFFER_COUNT(&expected, uint64_t), is_as_stopped);
    buffer_free(&expected);
}

enum load_status persistence_load_step(struct persistence *persistence, struct buffer *error)
{
    enum load_status status = restore_step(&persistence->restore, error);
    if (status == LOAD_MORE)
        log_progress(persistence);
    return status;
}

void persistence_adopt_loaded(struct persistence *persistence)
{
    const struct restore *restore = &persistence->restore;
    persistence->journal.rewriter.keeps_old_file = restore->leaves_log_unread;
    persistence->snapshots.saver.keeps_old_file = restore->leaves_snapshot_unread;
    if (restore->source != SOURCE_NONE)
        adopt(persistence);
}

void persistence_start(struct persistence *persistence)
{
    if (persistence->restore.source != SOURCE_NONE)
        finish_load(persistence);
    await_replicas(persistence);
    restore_close(&persistence->restore);
    persistence->sync->loading = false;
}
