#include "node/persist/aof/journal.h"

static const struct config *config_of(const struct journal *journal)
{
    return journal->rewriter.recorder->sync->config;
}

static void stop_rewrite(struct saver *rewriter)
{
    struct journal *journal = CONTAINER_OF(rewriter, struct journal, rewriter);
    recording_close(journal->rewrite, false);
    journal->rewrite = NULL;
}

void journal_init(struct journal *journal, struct recorder *recorder)
{
    bool is_on = recorder->sync->config->appendonly;
    *journal = (struct journal){.is_on = is_on, .is_binding = is_on};
    saver_init(&journal->rewriter, recorder, FILE_LOG, stop_rewrite);
}

void journal_free(struct journal *journal)
{
    saver_free(&journal->rewriter);
    buffer_free(&journal->cause);
}

void journal_resume(struct journal *journal, uint64_t size, uint64_t base_size)
{
    journal->current = recording_resume(journal->rewriter.recorder, journal->rewriter.path, size);
    journal->base_size = base_size;
}

static void close_current(struct journal *journal, bool flush)
{
    if (journal->current != NULL)
        recording_close(journal->current, flush);
    journal->current = NULL;
}

void journal_restart(struct journal *journal)
{
    saver_interrupt(&journal->rewriter);
    close_current(journal, true);
}

/* Of that file or, with NULL, of the rewrite that should have made one. */
static void note_failure(struct journal *journal, const struct recording *current)
{
    const struct saver *rewriter = &journal->rewriter;
    bool is_news = !journal_is_failing(journal);
    journal->failure_count++;
    journal->cause.len = 0;
    if (current != NULL)
        data_file_describe_error(&current->file, current->error, &journal->cause);
    else
        buffer_printf(&journal->cause, "%s", rewriter->cause.data);
    if (is_news)
        log_warning(rewriter->recorder->log, "%s. Writes are refused until the log can be written",
                    journal->cause.data);
}

static void tick_current(struct journal *journal)
{
    struct recording *current = journal->current;
    uint64_t failure_count = current->failure_count;
    recording_tick(current, journal->wants_sync ? FSYNC_ALWAYS : config_of(journal)->appendfsync);
    if (current->failure_count != failure_count)
        note_failure(journal, current);
    if (current->phase == RECORDING_BROKEN) {
        close_current(journal, false);
    } else if (current->error == 0 && journal_is_failing(journal)) {
        journal->cause.len = 0;
        log_warning(journal->rewriter.recorder->log, "The append-only log can be written again");
    }
}

static void take_rewrite(struct journal *journal, struct recording *rewrite)
{
    if (rewrite->displaced_old)
        close_current(journal, false);
    if (rewrite->phase != RECORDING_PUBLISHED || !config_of(journal)->appendonly) {
        recording_close(rewrite, true);
        return;
    }
    journal->current = rewrite;
    journal->base_size = rewrite->size;
    journal->is_binding = true;
}

static enum saver_outcome start_rewrite(struct journal *journal)
{
    struct saver *rewriter = &journal->rewriter;
    /* A closed recording may still touch the file. */
    if (!LIST_EMPTY(&rewriter->recorder->closing))
        return SAVER_NO_NEWS;
    enum saver_outcome outcome = saver_begin(rewriter);
    if (rewriter->is_running)
        journal->rewrite = recording_start(rewriter->recorder, rewriter->path);
    return outcome;
}

static enum saver_outcome continue_rewrite(struct journal *journal)
{
    struct recording *rewrite = journal->rewrite;
    recording_tick(rewrite, FSYNC_NO);
    if (rewrite->phase < RECORDING_PUBLISHED)
        return SAVER_NO_NEWS;
    journal->rewrite = NULL;
    enum saver_outcome outcome = saver_end(&journal->rewriter, &rewrite->file, rewrite->size,
                                           rewrite->phase == RECORDING_BROKEN ? rewrite->error : 0);
    take_rewrite(journal, rewrite);
    return outcome;
}

static void tick_rewriter(struct journal *journal)
{
    enum saver_outcome outcome =
        journal->rewrite != NULL ? continue_rewrite(journal) : start_rewrite(journal);
    if (outcome == SAVER_FAILED && journal->current == NULL && config_of(journal)->appendonly)
        note_failure(journal, NULL);
}

static bool needs_rewrite(const struct journal *journal)
{
    const struct config *config = config_of(journal);
    if (journal->current == NULL)
        return config->appendonly;
    if (strcmp(journal->current->file.path, journal->rewriter.path) != 0)
        return true;
    uint64_t size = journal->current->size;
    return config->auto_aof_rewrite_percentage > 0 && size > config->auto_aof_rewrite_min_size &&
           (double)size >=
               (double)journal->base_size * (1 + config->auto_aof_rewrite_percentage / 100.0);
}

void journal_tick(struct journal *journal)
{
    struct saver *rewriter = &journal->rewriter;
    if (journal->is_on && !config_of(journal)->appendonly) {
        journal_restart(journal);
        rewriter->is_wanted = journal->is_binding = false;
        journal->cause.len = 0;
    }
    journal->is_on = config_of(journal)->appendonly;
    if (!saver_is_busy(rewriter) && needs_rewrite(journal))
        rewriter->is_wanted = recorder_is_due(rewriter->recorder, rewriter->retry_at_us);
    tick_rewriter(journal);
    if (journal->current != NULL)
        tick_current(journal);
}

static uint64_t in_both_files(const struct journal *journal, uint64_t offset)
{
    const struct recording *next = journal->rewrite;
    return journal_is_switching(journal) && next->batch_offset < offset ? next->batch_offset
                                                                        : offset;
}

bool journal_synced_offset(const struct journal *journal, uint64_t *offset)
{
    *offset =
        journal->current != NULL ? in_both_files(journal, journal->current->synced_offset) : 0;
    return journal->current != NULL;
}

uint64_t journal_answerable_offset(const struct journal *journal)
{
    const struct recording *current = journal->current;
    if (!journal->is_binding)
        return UINT64_MAX;
    if (current == NULL)
        return 0;
    bool needs_sync = config_of(journal)->appendfsync == FSYNC_ALWAYS;
    return in_both_files(journal, needs_sync ? current->synced_offset : current->written_offset);
}
