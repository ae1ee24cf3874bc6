/* The part of a full copy that does not fit in memory beside the old data. It waits in a file
 * without a name until the copy is whole. */
#pragma once

#include "node/persist/disk/data_file.h"
#include "node/persist/upkeep/recorder.h"

struct spill {
    struct recorder *recorder;
    bool is_open;
    uint64_t serial;      /* of the copy */
    struct worker worker; /* owns `file` and `bytes` while it has a job */
    struct data_file file;
    struct buffer bytes;
    uint64_t read_len;
};

void spill_init(struct spill *spill, struct recorder *recorder);
/* Has new bytes written, and closes a file that is done with. */
void spill_tick(struct spill *spill);
/* Whether all of the present copy's spill, if it has one, is in the file. */
bool spill_is_written(const struct spill *spill);
/* One step of INCOMING_REPLACING. */
void spill_load_some(struct spill *spill);
/* Waits for the worker. */
void spill_free(struct spill *spill);
