/* Saves the data to a file of its own before a full copy drops client writes that only it has. */
#pragma once

#include "node/persist/rdb/rdb_file.h"
#include "node/persist/upkeep/state_note.h"

struct set_aside {
    struct recorder *recorder;
    struct state_note *note;
    struct rdb_maker *maker;
    struct rdb_file *file;
    struct position kept; /* the last write in the newest file, which a second attempt can spare */
    bool is_requested;    /* by set_aside_request, until the file is whole */
    int64_t retry_at_us;
    uint64_t saved_count;
};

void set_aside_init(struct set_aside *set_aside, struct rdb_maker *maker, struct state_note *note);
/* Removes what a crash has left of such a file. */
void set_aside_clear_up(const struct set_aside *set_aside);
/* For data with keys that are about to be swept. A node that keeps no files saves none. */
void set_aside_request(struct set_aside *set_aside);
void set_aside_tick(struct set_aside *set_aside);
void set_aside_interrupt(struct set_aside *set_aside);
