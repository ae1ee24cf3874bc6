/* Attempts to write all the data to one file: a snapshot, or the log anew. */
#pragma once

#include "node/persist/disk/claim.h"
#include "node/persist/disk/data_file.h"
#include "node/persist/upkeep/recorder.h"

enum saver_outcome {
    SAVER_NO_NEWS,
    SAVER_DONE,
    SAVER_FAILED,
};

struct saver {
    struct recorder *recorder;
    enum file_kind kind;
    char *path;
    struct claim claim;
    bool keeps_old_file; /* it has data that the node has not loaded, so it is only renamed */

    bool is_wanted; /* starts as soon as it can */
    bool is_running;
    void (*stop)(struct saver *saver); /* drops the running attempt */
    int64_t started_at_us;
    int64_t last_duration_us; /* -1 before the first */
    int64_t retry_at_us;      /* after a failure, for attempts that nobody asked for */
    uint64_t success_count;
    uint64_t failures_in_a_row;
    struct buffer cause; /* of the last failure */
    bool was_outrun;     /* that was the writes' pace, and no error of the disk */
};

void saver_init(struct saver *saver, struct recorder *recorder, enum file_kind kind,
                void (*stop)(struct saver *saver));
/* The recorder must have closed its files. */
void saver_free(struct saver *saver);
/* Follows the configuration's path, and with `claims` makes sure of the claim to it. A failure
 * changes nothing. An attempt on an old path starts again on the new one. */
bool saver_aim(struct saver *saver, bool claims, struct buffer *error);

/* If an attempt is wanted and there is data for it, prepares it: is_running then says that the
 * caller is to make it. */
enum saver_outcome saver_begin(struct saver *saver);
/* The attempt has ended, with 0 or an errno. */
enum saver_outcome saver_end(struct saver *saver, const struct data_file *file, uint64_t size,
                             int error);
/* Stops an attempt, which is no failure. It is made again if is_wanted is left set. */
void saver_interrupt(struct saver *saver);

static inline bool saver_is_busy(const struct saver *saver)
{
    return saver->is_wanted || saver->is_running;
}
