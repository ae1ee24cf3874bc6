/* A node's files, from loading them to the last save. It has no event loop: the engine calls it
 * between commands, and when the disk wakes it. */
#pragma once

#include "node/persist/aof/journal.h"
#include "node/persist/restore/restore.h"
#include "node/persist/snapshot/set_aside.h"
#include "node/persist/snapshot/snapshots.h"
#include "node/persist/upkeep/spill.h"
#include "node/state/node_state.h"

struct persistence {
    struct sync *sync;
    struct store *store;
    const struct config *config;
    const struct log *log;
    const struct node_state *state;
    struct recorder recorder;
    struct rdb_maker maker;
    struct snapshots snapshots;
    struct journal journal;
    struct state_note note;
    struct set_aside set_aside;
    struct spill spill;
    bool is_finishing;
    struct buffer refusal; /* the error for writes; empty while they are taken */
    bool holds_writers;    /* until the disk has caught up */
    int64_t next_warning_us;

    struct restore restore; /* while loading */
    int64_t load_started_at_us;
    int64_t load_logged_at_us;
    size_t loaded_key_count;
    int64_t sweep_until_ms; /* loaded keys due before this are still to be deleted; 0 if none */
};

void persistence_init(struct persistence *persistence, struct sync *sync,
                      const struct node_state *state, struct disk *disk);

/* Takes the claims that the configuration calls for. */
bool persistence_claim_files(struct persistence *persistence, struct buffer *error);

/* loading.c, in this order. Opening claims the files; the steps load them beside the store. */
bool persistence_open(struct persistence *persistence, struct buffer *error);
enum load_status persistence_load_step(struct persistence *persistence, struct buffer *error);
void persistence_adopt_loaded(struct persistence *persistence);
void persistence_start(struct persistence *persistence);

/* Hands new changes to the workers and takes in their results. Not while loading. */
enum saver_outcome persistence_tick(struct persistence *persistence, bool wants_sync);
/* A short piece of copying, loading or sweeping. True if more can be done at once. */
bool persistence_step(struct persistence *persistence);
/* Closes the files. What was being written is started anew by a later tick. */
void persistence_stop_recording(struct persistence *persistence);
/* Call before a full copy replaces the data. */
void persistence_forget_data(struct persistence *persistence);
size_t persistence_memory_bytes(const struct persistence *persistence);

static inline bool persistence_is_loading(const struct persistence *persistence)
{
    return persistence->sync->loading;
}

/* Waits for the workers. */
void persistence_free(struct persistence *persistence);
