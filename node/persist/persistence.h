/* A node's files, from loading them to the last save, and what they mean for its clients. It has no
 * event loop: the owner calls it between commands, and when the disk wakes it. */
#pragma once

#include "node/persist/journal.h"
#include "node/persist/restore.h"
#include "node/persist/set_aside.h"
#include "node/persist/snapshots.h"
#include "node/persist/spill.h"
#include "node/sync/sync_clients.h"

#define ERR_NO_LOCAL_LOG \
    "ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled."

struct persistence {
    struct sync_clients *clients;
    struct hub *hub;
    struct gate gate;
    struct recorder recorder;
    struct rdb_maker maker;
    struct snapshots snapshots;
    struct journal journal;
    struct state_note note;
    struct set_aside set_aside;
    struct spill spill;
    LIST_HEAD(, disk_waiter) waiters;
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

void persistence_init(struct persistence *persistence, struct sync_clients *clients,
                      struct disk *disk);

/* Takes the claims that the configuration calls for. */
bool persistence_claim_files(struct persistence *persistence, struct buffer *error);

/* loading.c. Claims the files and starts to load them. Clients get -LOADING until that is done. */
bool persistence_open(struct persistence *persistence, struct buffer *error);
enum load_status persistence_load_step(struct persistence *persistence, struct buffer *error);

/* Hands new changes to the workers and takes in their results. It releases replies, so the
 * replicas must have been sent their share first. */
void persistence_tick(struct persistence *persistence);
/* A short piece of copying, loading or sweeping. True if more can be done at once. */
bool persistence_step(struct persistence *persistence);
/* Closes the files. What was being written is started anew by a later tick. */
void persistence_stop_recording(struct persistence *persistence);
size_t persistence_memory_bytes(const struct persistence *persistence);

static inline bool persistence_is_loading(const struct persistence *persistence)
{
    return persistence->clients->sync.loading;
}

/* gate.c */
enum verdict persistence_admit(void *context, struct call *call, unsigned flags);
void persistence_update_gate(struct persistence *persistence);

/* finishing.c. Syncs the log and saves as SHUTDOWN's flags ask. False if that failed. */
bool persistence_finish(struct persistence *persistence, unsigned shutdown_flags);
/* Waits for the workers. Every client must have been released. */
void persistence_free(struct persistence *persistence);

/* waiters.c. Both reply now or later. A timeout of zero is none. */
void persistence_wait_for_snapshot(struct persistence *persistence, struct call *call);
void persistence_wait_for_logs(struct persistence *persistence, struct call *call, bool local,
                               size_t replicas, int64_t timeout_ms);
/* Answers each SAVE and WAITAOF that can be answered. */
void persistence_review_waiters(struct persistence *persistence, enum saver_outcome snapshot);
/* Whether a client waits for this node's log to be synced. */
bool persistence_sync_is_awaited(const struct persistence *persistence);
