/* When a snapshot is taken, and what is known of the last. */
#pragma once

#include "node/persist/rdb/rdb_file.h"
#include "node/persist/upkeep/saver.h"

struct snapshots {
    struct saver saver;
    struct rdb_maker *maker;
    struct rdb_file *file;       /* while it runs */
    uint64_t saved_change_count; /* the store's, as of the last snapshot */
    uint64_t reveal_count;       /* likewise, or as of the one that is due */
    bool data_is_replaced;       /* by a full sync or an import: every key counts as a change */
    bool is_outdated;            /* by that or in its format, so that it is saved at once */
    bool has_writes;             /* the file */
    int64_t wall_offset_us;      /* as the file gives it */
    int64_t saved_at_us;         /* monotonic */
    int64_t saved_at_seconds;    /* by the wall clock */
};

void snapshots_init(struct snapshots *snapshots, struct rdb_maker *maker);
/* The file holds this state. */
void snapshots_note_file(struct snapshots *snapshots, const struct stored_state *state);
enum saver_outcome snapshots_tick(struct snapshots *snapshots);
uint64_t snapshots_unsaved_changes(const struct snapshots *snapshots);
/* Whether stop-writes-on-bgsave-error is in force. */
bool snapshots_stop_writes(const struct snapshots *snapshots);
