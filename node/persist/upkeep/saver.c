#include "node/persist/upkeep/saver.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

/* An attempt that fails late has filled the disk for a while, so the pause grows with it. */
#define RETRY_US (250 * US_PER_MS)
#define RETRY_MAX_US (5 * US_PER_SECOND)
enum {
    RETRY_DURATION_FACTOR = 4
};

void saver_init(struct saver *saver, struct recorder *recorder, enum file_kind kind,
                void (*stop)(struct saver *saver))
{
    *saver = (struct saver){
        .recorder = recorder,
        .kind = kind,
        .stop = stop,
        .path = file_path(recorder->sync->config, kind),
        .last_duration_us = -1,
    };
}

void saver_free(struct saver *saver)
{
    claim_release(&saver->claim);
    free(saver->path);
    buffer_free(&saver->cause);
}

bool saver_aim(struct saver *saver, bool claims, struct buffer *error)
{
    char *path = file_path(saver->recorder->sync->config, saver->kind);
    bool moves = strcmp(path, saver->path) != 0;
    struct claim claim = moves ? (struct claim){0} : saver->claim;
    if (claims && !claim_is_held(&claim) &&
        !claim_take(&claim, saver->recorder->disk, path, saver->kind, error)) {
        free(path);
        return false;
    }
    if (moves) {
        saver_interrupt(saver);
        claim_release(&saver->claim);
        saver->keeps_old_file = false;
    }
    free(saver->path);
    saver->path = path;
    saver->claim = claim;
    return true;
}

void saver_interrupt(struct saver *saver)
{
    if (!saver->is_running)
        return;
    saver->stop(saver);
    saver->is_running = false;
    saver->is_wanted = true;
}

static enum saver_outcome fail(struct saver *saver)
{
    struct recorder *recorder = saver->recorder;
    int64_t pause_us = RETRY_US * (int64_t)++saver->failures_in_a_row;
    saver->retry_at_us = recorder->now_us + (pause_us < RETRY_MAX_US ? pause_us : RETRY_MAX_US) +
                         RETRY_DURATION_FACTOR * (recorder->now_us - saver->started_at_us);
    log_warning(recorder->log, "The %s was not saved. %s", file_kind_name(saver->kind),
                saver->cause.data);
    return SAVER_FAILED;
}

static bool set_old_file_aside(struct saver *saver, struct buffer *error)
{
    char *aside = path_with_suffix(saver->path, SUPERSEDED_SUFFIX);
    struct disk *disk = saver->recorder->disk;
    int cause = disk->ops->rename(disk, saver->path, aside) == 0 ? 0 : errno;
    saver->keeps_old_file = cause != 0 && cause != ENOENT;
    if (cause == 0)
        log_warning(saver->recorder->log, "The %s that was not loaded is kept as %s",
                    file_kind_name(saver->kind), aside);
    else if (saver->keeps_old_file)
        buffer_printf(error, "Cannot rename %s: %s", saver->path, strerror(cause));
    free(aside);
    return !saver->keeps_old_file;
}

enum saver_outcome saver_begin(struct saver *saver)
{
    struct recorder *recorder = saver->recorder;
    /* A replica without a whole data set must keep the files that it has. */
    if (!saver->is_wanted || !recorder->sync->replication.whole)
        return SAVER_NO_NEWS;
    saver->is_wanted = false;
    saver->started_at_us = recorder->now_us;
    struct buffer cause = {0};
    if (!saver_aim(saver, true, &cause) ||
        (saver->keeps_old_file && !set_old_file_aside(saver, &cause))) {
        buffer_free(&saver->cause);
        saver->cause = cause;
        saver->was_outrun = false;
        return fail(saver);
    }
    saver->is_running = true;
    return SAVER_NO_NEWS;
}

enum saver_outcome saver_end(struct saver *saver, const struct data_file *file, uint64_t size,
                             int error)
{
    struct recorder *recorder = saver->recorder;
    saver->is_running = false;
    saver->last_duration_us = recorder->now_us - saver->started_at_us;
    if (error != 0) {
        saver->was_outrun = error == DISK_OUTRUN;
        saver->cause.len = 0;
        data_file_describe_error(file, error, &saver->cause);
        return fail(saver);
    }
    saver->success_count++;
    saver->failures_in_a_row = 0;
    saver->retry_at_us = 0;
    log_notice(recorder->log, "Saved the %s %s: %" PRIu64 " bytes in %" PRId64 " ms",
               file_kind_name(saver->kind), saver->path, size, saver->last_duration_us / US_PER_MS);
    return SAVER_DONE;
}
