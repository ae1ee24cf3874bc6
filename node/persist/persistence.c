#include "node/persist/persistence.h"

#include "node/store/keyspace/expiry.h"

#include <sys/param.h>

#define WARNING_PERIOD_US (60 * US_PER_SECOND)

void persistence_stop_recording(struct persistence *persistence)
{
    saver_interrupt(&persistence->snapshots.saver);
    journal_restart(&persistence->journal);
    set_aside_interrupt(&persistence->set_aside);
    rdb_maker_cancel(&persistence->maker);
}

void persistence_forget_data(struct persistence *persistence)
{
    persistence_stop_recording(persistence);
    persistence->snapshots.data_is_replaced = true;
}

static void pace_writers(struct persistence *persistence)
{
    persistence->holds_writers = !persistence->sync->replication.replica &&
                                 (recording_holds_writers(persistence->journal.current) ||
                                  recording_holds_writers(persistence->journal.rewrite));
    if (!persistence->holds_writers || persistence->state->now_us < persistence->next_warning_us)
        return;
    persistence->next_warning_us = persistence->state->now_us + WARNING_PERIOD_US;
    log_warning(persistence->log,
                "Writes wait for the disk, since they come faster than it takes them");
}

static void word_refusal(struct persistence *persistence)
{
    struct buffer *refusal = &persistence->refusal;
    refusal->len = 0;
    if (journal_is_failing(&persistence->journal))
        buffer_printf(refusal, "MISCONF Errors writing to the AOF file: %s",
                      persistence->journal.cause.data);
    else if (snapshots_stop_writes(&persistence->snapshots))
        buffer_printf(refusal,
                      "MISCONF Writes are refused until a snapshot can be saved "
                      "(stop-writes-on-bgsave-error). %s",
                      persistence->snapshots.saver.cause.data);
}

bool persistence_claim_files(struct persistence *persistence, struct buffer *error)
{
    const struct config *config = persistence->config;
    return saver_aim(&persistence->snapshots.saver, config->save.count > 0, error) &&
           saver_aim(&persistence->journal.rewriter, config->appendonly, error);
}

static bool on_config_set(void *context, struct buffer *error)
{
    struct persistence *persistence = context;
    if (persistence_is_loading(persistence)) {
        buffer_printf(error, "the data is still loading");
        return false;
    }
    return persistence_claim_files(persistence, error);
}

static bool review_refusal(void *persistence, struct buffer *error)
{
    (void)error;
    word_refusal(persistence);
    return true;
}

void persistence_init(struct persistence *persistence, struct sync *sync,
                      const struct node_state *state, struct disk *disk)
{
    *persistence = (struct persistence){
        .sync = sync,
        .store = sync->store,
        .config = sync->config,
        .log = sync->log,
        .state = state,
        .recorder = {.sync = sync,
                     .log = sync->log,
                     .disk = disk,
                     .now_us = state->now_us,
                     .wake_at_us = NEVER},
    };
    rdb_maker_init(&persistence->maker, &persistence->recorder);
    snapshots_init(&persistence->snapshots, &persistence->maker);
    journal_init(&persistence->journal, &persistence->recorder);
    state_note_init(&persistence->note, &persistence->recorder);
    set_aside_init(&persistence->set_aside, &persistence->maker, &persistence->note);
    spill_init(&persistence->spill, &persistence->recorder);
    config_listen(sync->config, "dir dbfilename save appendonly", on_config_set, persistence);
    config_listen(sync->config, "save appendonly stop-writes-on-bgsave-error", review_refusal,
                  persistence);
}

static bool has_left_history(const struct recording *recording)
{
    return recording != NULL && !recording_fits_history(recording);
}

enum saver_outcome persistence_tick(struct persistence *persistence, bool wants_sync)
{
    struct journal *journal = &persistence->journal;
    persistence->recorder.now_us = persistence->state->now_us;
    persistence->recorder.wake_at_us = NEVER;
    if (has_left_history(journal->current) || has_left_history(journal->rewrite))
        journal_restart(journal);
    recordings_close_some(&persistence->recorder);
    journal->wants_sync = persistence->is_finishing || wants_sync;
    journal_tick(journal);
    rdb_maker_tick(&persistence->maker);
    enum saver_outcome snapshot = snapshots_tick(&persistence->snapshots);
    set_aside_tick(&persistence->set_aside);
    rdb_maker_tick(&persistence->maker);
    spill_tick(&persistence->spill);
    state_note_tick(&persistence->note);
    recordings_close_some(&persistence->recorder);
    word_refusal(persistence);
    pace_writers(persistence);
    uint64_t offset;
    replication_note_synced(&persistence->sync->replication,
                            journal_synced_offset(journal, &offset) ? offset + 1 : 0);
    return snapshot;
}

/* The other strategies would leave what fell due while the node was down for later, or for good. */
static bool sweep(struct persistence *persistence)
{
    struct store *store = persistence->store;
    if (persistence->sweep_until_ms == 0 || !persistence->state->may_write)
        return false;
    /* A replica may have told an earlier time since. */
    if (expiry_next_deadline(store) < MIN(persistence->sweep_until_ms, store->now_ms))
        expiry_step(store);
    else
        persistence->sweep_until_ms = 0;
    return persistence->sweep_until_ms != 0;
}

static bool copy(struct recording *recording)
{
    return recording != NULL && recording_copy(recording);
}

static bool put_copy_in_place(struct persistence *persistence)
{
    struct replication *replication = &persistence->sync->replication;
    const struct incoming *incoming = &replication->incoming;
    if (incoming->state == INCOMING_REPLACING)
        spill_load_some(&persistence->spill);
    else if (incoming->state == INCOMING_WHOLE && !incoming->awaits_set_aside &&
             spill_is_written(&persistence->spill) && !persistence->is_finishing)
        incoming_proceed(replication);
    else
        return false;
    return true;
}

bool persistence_step(struct persistence *persistence)
{
    bool has_more = copy(persistence->journal.rewrite);
    has_more |= rdb_maker_step(&persistence->maker);
    has_more |= put_copy_in_place(persistence);
    return sweep(persistence) || has_more;
}

size_t persistence_memory_bytes(const struct persistence *persistence)
{
    return recording_memory_bytes(persistence->journal.current) +
           recording_memory_bytes(persistence->journal.rewrite) +
           rdb_maker_memory_bytes(&persistence->maker);
}

void persistence_free(struct persistence *persistence)
{
    struct recorder *recorder = &persistence->recorder;
    persistence_stop_recording(persistence);
    for (recordings_close_some(recorder); !LIST_EMPTY(&recorder->closing);
         recordings_close_some(recorder))
        recorder->disk->ops->wait(recorder->disk);
    rdb_maker_free(&persistence->maker);
    state_note_free(&persistence->note);
    spill_free(&persistence->spill);
    restore_close(&persistence->restore);
    saver_free(&persistence->snapshots.saver);
    journal_free(&persistence->journal);
    buffer_free(&persistence->refusal);
}
