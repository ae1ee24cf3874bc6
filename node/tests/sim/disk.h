/* A machine's disk. What was not synced may be lost with the power, in part or as zeroes, and a
 * process may die between any two of its calls. */
#pragma once

#include "node/persist/disk/worker.h"
#include "node/store/table/random.h"
#include "proto/buffer.h"

struct sim_disk {
    struct disk disk;
    struct random *random;
    const int64_t *now_us;
    int64_t delay_us; /* a job takes up to so long */
    bool is_full;
    bool has_news; /* a job has ended */

    struct buffer files;        /* their number is their descriptor */
    struct buffer names;        /* as they are now */
    struct buffer synced_names; /* as of the last sync of the folder */
    struct buffer name_changes; /* since then */
    struct buffer jobs;         /* that have not run yet */
    int64_t calls_left;         /* until the process dies; negative while it does not */
};

void sim_disk_init(struct sim_disk *disk, struct random *random, const int64_t *now_us);
/* Leaves an empty disk that can be used again. */
void sim_disk_wipe(struct sim_disk *disk);
void sim_disk_run_due_jobs(struct sim_disk *disk);

static inline bool sim_disk_is_idle(const struct sim_disk *disk)
{
    return disk->jobs.len == 0 && !disk->has_news;
}

/* The jobs get a little further. From then on nothing changes until sim_disk_revive(). */
void sim_disk_kill_process(struct sim_disk *disk);
void sim_disk_revive(struct sim_disk *disk);
void sim_disk_lose_power(struct sim_disk *disk);

/* For the operator, whose changes are synced. The bytes of an absent file are NULL. */
struct slice sim_disk_get(const struct sim_disk *disk, const char *path);
void sim_disk_put(struct sim_disk *disk, const char *path, struct slice bytes);
/* The path of the file with that number among those whose path has the text, or NULL. */
const char *sim_disk_find(const struct sim_disk *disk, const char *text, size_t number);
