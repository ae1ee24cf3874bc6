#include "node/engine/turn/last_save.h"

#include "node/engine/turn/flush.h"

static void work_or_wait(struct engine *engine)
{
    struct persistence *persistence = &engine->persistence;
    struct disk *disk = persistence->recorder.disk;
    if (!persistence_step(persistence))
        disk->ops->wait(disk);
    engine_read_time(engine);
    engine_flush_to_files(engine);
}

static bool finish_log(struct engine *engine)
{
    struct persistence *persistence = &engine->persistence;
    struct journal *journal = &persistence->journal;
    uint64_t failure_count = journal->failure_count;
    journal->rewriter.retry_at_us = 0;
    engine_flush_to_files(engine);
    while (journal->is_on && journal->failure_count == failure_count &&
           (journal->current == NULL || !recording_is_durable(journal->current) ||
            journal_is_switching(journal)))
        work_or_wait(engine);
    return !journal_is_failing(journal);
}

static bool save_last_snapshot(struct engine *engine)
{
    struct persistence *persistence = &engine->persistence;
    struct saver *saver = &persistence->snapshots.saver;
    /* One that is under way holds the data of its start, and other files would be in the way. */
    saver_interrupt(saver);
    set_aside_interrupt(&persistence->set_aside);
    rdb_maker_cancel(&persistence->maker);
    saver->is_wanted = true;
    while (saver_is_busy(saver))
        work_or_wait(engine);
    return saver->failures_in_a_row == 0;
}

/* If the next start finds other data, someone has put it there. */
static void note_clean_stop(struct engine *engine, bool has_snapshot)
{
    struct persistence *persistence = &engine->persistence;
    state_note_stop(&persistence->note, has_snapshot);
    while (state_note_is_busy(&persistence->note))
        work_or_wait(engine);
}

bool last_save(struct engine *engine, unsigned shutdown_flags)
{
    struct persistence *persistence = &engine->persistence;
    if (persistence_is_loading(persistence) || !engine->sync.replication.whole)
        return true;
    bool saves = (shutdown_flags & SHUTDOWN_SAVE) != 0 ||
                 ((shutdown_flags & SHUTDOWN_NOSAVE) == 0 && engine->config->save.count > 0);
    persistence->is_finishing = true;
    bool is_safe = finish_log(engine);
    if (saves)
        is_safe &= save_last_snapshot(engine);
    if (is_safe && (saves || persistence->journal.is_on))
        note_clean_stop(engine, saves);
    persistence->is_finishing = false;
    if (!is_safe)
        log_warning(engine->log, "The data could not be saved before stopping. Make room, "
                                 "or give it up with SHUTDOWN NOSAVE FORCE");
    return is_safe;
}
