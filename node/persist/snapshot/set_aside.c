#include "node/persist/snapshot/set_aside.h"

#include <stdlib.h>
#include <time.h>

#define DRAFT_SUFFIX ".set-aside" TEMPORARY_SUFFIX
#define RETRY_US (5 * US_PER_SECOND)

void set_aside_init(struct set_aside *set_aside, struct rdb_maker *maker, struct state_note *note)
{
    *set_aside = (struct set_aside){.recorder = maker->recorder, .maker = maker, .note = note};
}

void set_aside_clear_up(const struct set_aside *set_aside)
{
    struct disk *disk = set_aside->recorder->disk;
    char *draft = node_file_path(set_aside->recorder->sync->config, DRAFT_SUFFIX);
    disk->ops->remove(disk, draft);
    free(draft);
}

void set_aside_interrupt(struct set_aside *set_aside)
{
    if (set_aside->file != NULL)
        rdb_file_release(set_aside->file);
    set_aside->file = NULL;
}

static void start(struct set_aside *set_aside)
{
    const struct sync *sync = set_aside->recorder->sync;
    int64_t wall_us = sync->replication.clock.read.wall_us;
    time_t seconds = wall_us / US_PER_SECOND;
    struct tm parts;
    char date[sizeof "-21474836480101T000000"];
    strftime(date, sizeof date, "%Y%m%dT%H%M%S", gmtime_r(&seconds, &parts));
    struct buffer path = {0};
    buffer_printf(&path, "%s/" SET_ASIDE_PREFIX "%s.%06dZ.rdb", sync->config->dir, date,
                  (int)(wall_us % US_PER_SECOND));
    char *draft = node_file_path(sync->config, DRAFT_SUFFIX);
    set_aside->file = rdb_file_request_named(set_aside->maker, path.data, draft, data_file_publish);
    free(draft);
    buffer_free(&path);
}

static void take_outcome(struct set_aside *set_aside)
{
    struct replication *replication = &set_aside->recorder->sync->replication;
    const struct rdb_file *file = set_aside->file;
    const char *path = file->output.file.path;
    if (file->phase == RDB_FILE_WHOLE) {
        log_warning(set_aside->recorder->log, "%s. Its data is set aside in %s",
                    set_aside->is_requested ? "This node has keys of other shards' slots"
                                            : "The new primary lacks writes that this node has",
                    path);
        set_aside->is_requested = false;
        set_aside->saved_count++;
        set_aside->kept = file->state.history.written;
        state_note_add_set_aside(set_aside->note, strrchr(path, '/') + 1);
    } else if (replication->incoming.awaits_set_aside) {
        struct buffer reason = {0};
        buffer_printf(&reason, "it lacks writes that this node has, which must be set aside. ");
        rdb_file_describe_error(file, &reason);
        incoming_give_up(replication, reason.data);
        buffer_free(&reason);
    }
    set_aside->retry_at_us = set_aside->recorder->now_us + RETRY_US;
    set_aside_interrupt(set_aside);
}

void set_aside_request(struct set_aside *set_aside)
{
    set_aside->is_requested = set_aside->recorder->sync->replication.settings.keeps_files;
}

void set_aside_tick(struct set_aside *set_aside)
{
    struct replication *replication = &set_aside->recorder->sync->replication;
    struct incoming *incoming = &replication->incoming;
    if (set_aside->file != NULL && set_aside->file->phase >= RDB_FILE_WHOLE)
        take_outcome(set_aside);
    set_aside->is_requested &= !replication->replica;
    if (set_aside->is_requested && set_aside->file == NULL &&
        recorder_is_due(set_aside->recorder, set_aside->retry_at_us))
        start(set_aside);
    if (!incoming->awaits_set_aside)
        return;
    if (position_equal(set_aside->kept, replication->history.written) ||
        !replication->settings.keeps_files)
        incoming->awaits_set_aside = false;
    else if (set_aside->file == NULL)
        start(set_aside);
}
