#include "node/persist/set_aside.h"

#include <stdlib.h>
#include <time.h>

#define DRAFT_SUFFIX ".set-aside" TEMPORARY_SUFFIX

void set_aside_init(struct set_aside *set_aside, struct recorder *recorder, struct state_note *note)
{
    *set_aside = (struct set_aside){.recorder = recorder, .note = note};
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
    if (set_aside->recording != NULL)
        recording_close(set_aside->recording, false);
    set_aside->recording = NULL;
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
    buffer_printf(&path, "%s/" SET_ASIDE_PREFIX "%s.%06dZ.lapse", sync->config->dir, date,
                  (int)(wall_us % US_PER_SECOND));
    char *draft = node_file_path(sync->config, DRAFT_SUFFIX);
    set_aside->recording = recording_start(set_aside->recorder, FILE_SET_ASIDE, path.data);
    data_file_set_temporary_path(&set_aside->recording->file, draft);
    free(draft);
    buffer_free(&path);
}

static void take_outcome(struct set_aside *set_aside)
{
    struct replication *replication = &set_aside->recorder->sync->replication;
    const struct recording *recording = set_aside->recording;
    if (recording->phase == RECORDING_PUBLISHED) {
        log_warning(set_aside->recorder->log,
                    "The new primary lacks writes that this node has. Its data is set aside in %s",
                    recording->file.path);
        set_aside->kept = recording->state.history.written;
        state_note_add_set_aside(set_aside->note, strrchr(recording->file.path, '/') + 1);
    } else if (replication->incoming.awaits_set_aside) {
        struct buffer reason = {0};
        buffer_printf(&reason, "it lacks writes that this node has, which must be set aside. ");
        recording_describe_error(recording, &reason);
        incoming_give_up(replication, reason.data);
        buffer_free(&reason);
    }
    set_aside_interrupt(set_aside);
}

void set_aside_tick(struct set_aside *set_aside)
{
    struct replication *replication = &set_aside->recorder->sync->replication;
    struct incoming *incoming = &replication->incoming;
    if (set_aside->recording != NULL) {
        recording_tick(set_aside->recording, FSYNC_NO);
        if (set_aside->recording->phase >= RECORDING_PUBLISHED)
            take_outcome(set_aside);
    }
    if (!incoming->awaits_set_aside)
        return;
    if (position_equal(set_aside->kept, replication->history.written) ||
        !replication->settings.keeps_files)
        incoming->awaits_set_aside = false;
    else if (set_aside->recording == NULL &&
             !recorder_is_closing(set_aside->recorder, FILE_SET_ASIDE))
        start(set_aside);
}
