/* The end of a node: the only time that the keyspace's thread waits for the disk. */
#include "node/persist/persistence.h"

static void work_or_wait(struct persistence *persistence)
{
    struct disk *disk = persistence->recorder.disk;
    if (!persistence_step(persistence))
        disk->ops->wait(disk);
    persistence->hub->host.set_time(persistence->hub->host.context);
    persistence_tick(persistence);
}

static bool finish_log(struct persistence *persistence)
{
    struct journal *journal = &persistence->journal;
    uint64_t failure_count = journal->failure_count;
    journal->rewriter.retry_at_us = 0;
    persistence_tick(persistence);
    while (journal->is_on && journal->failure_count == failure_count &&
           (journal->current == NULL || !recording_is_durable(journal->current) ||
            journal_is_switching(journal)))
        work_or_wait(persistence);
    return !journal_is_failing(journal);
}

static bool save_last_snapshot(struct persistence *persistence)
{
    struct saver *saver = &persistence->snapshots.saver;
    /* One that is under way holds the data of its start, and other files would be in the way. */
    saver_interrupt(saver);
    set_aside_interrupt(&persistence->set_aside);
    rdb_maker_cancel(&persistence->maker);
    saver->is_wanted = true;
    while (saver_is_busy(saver))
        work_or_wait(persistence);
    return saver->failures_in_a_row == 0;
}

/* If the next start finds other data, someone has put it there. */
static void note_clean_stop(struct persistence *persistence, bool has_snapshot)
{
    state_note_stop(&persistence->note, has_snapshot);
    while (state_note_is_busy(&persistence->note))
        work_or_wait(persistence);
}

bool persistence_finish(struct persistence *persistence, unsigned shutdown_flags)
{
    if (persistence_is_loading(persistence) || !persistence->clients->sync.replication.whole)
        return true;
    bool saves =
        (shutdown_flags & SHUTDOWN_SAVE) != 0 ||
        ((shutdown_flags & SHUTDOWN_NOSAVE) == 0 && persistence->hub->config->save.count > 0);
    persistence->is_finishing = true;
    bool is_safe = finish_log(persistence);
    if (saves)
        is_safe &= save_last_snapshot(persistence);
    if (is_safe && (saves || persistence->journal.is_on))
        note_clean_stop(persistence, saves);
    persistence->is_finishing = false;
    if (!is_safe)
        log_warning(persistence->hub->log,
                    "The data could not be saved before stopping. Make room, "
                    "or give it up with SHUTDOWN NOSAVE FORCE");
    return is_safe;
}

void persistence_free(struct persistence *persistence)
{
    struct recorder *recorder = &persistence->recorder;
    persistence_stop_recording(persistence);
    for (recorder_tick(recorder); !LIST_EMPTY(&recorder->closing); recorder_tick(recorder))
        recorder->disk->ops->wait(recorder->disk);
    rdb_maker_free(&persistence->maker);
    state_note_free(&persistence->note);
    spill_free(&persistence->spill);
    restore_close(&persistence->restore);
    saver_free(&persistence->snapshots.saver);
    journal_free(&persistence->journal);
    buffer_free(&persistence->refusal);
}
