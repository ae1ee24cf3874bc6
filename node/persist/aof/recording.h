/* The replication stream on its way to an append-only file: a full copy mixed into the live
 * changes, and the changes from then on. The keyspace's thread gathers the bytes, and workers write
 * them. */
#pragma once

#include "node/persist/disk/data_file.h"
#include "node/persist/upkeep/recorder.h"

enum recording_phase {
    RECORDING_COPYING,
    RECORDING_COPIED,     /* the copy's end is gathered */
    RECORDING_SETTLED,    /* and synced, so that publishing a log is quick */
    RECORDING_PUBLISHING, /* the name may stand for the old file or for this one */
    RECORDING_PUBLISHED,
    RECORDING_BROKEN, /* it can only be closed */
};

enum write_order {
    ORDER_APPEND,
    ORDER_SYNC,
    ORDER_PUBLISH,
    ORDER_CLOSE,
};

struct recording {
    struct recorder *recorder;
    enum recording_phase phase;
    int error;              /* why it is broken, or why a published file cannot grow for now */
    uint64_t failure_count; /* of attempts to write */
    bool displaced_old;     /* the old file has lost its name */

    /* How far in the stream the file goes. */
    uint64_t written_offset;
    uint64_t synced_offset;
    uint64_t size;

    struct feed feed;
    struct copy *copy;
    struct stored_state state; /* as the file last gave it */
    struct buffer gathered;
    uint64_t gathered_offset;
    bool ends_inside_unit;
    bool cannot_drain;       /* until the next tick */
    bool has_room;           /* for more of the copy, as of the last tick */
    int64_t behind_since_us; /* while many live changes wait for the disk; else 0 */

    struct worker writer; /* owns `file` and `batch` while it has a job */
    struct data_file file;
    struct buffer batch;
    enum write_order order;
    uint64_t batch_offset;
    int64_t ordered_at_us;
    int64_t retry_at_us;

    struct worker syncer; /* so that replies do not wait for a sync that they do not need */
    uint64_t syncing_offset;
    bool has_unsynced_bytes;
    int64_t sync_at_us;

    bool flushes;
    LIST_ENTRY(recording) in_closing;
};

/* Call all of these between commands, but for recording_drain(). */

struct recording *recording_start(struct recorder *recorder, const char *path);
/* Goes on with a log whose first `size` bytes are the store's present state. */
struct recording *recording_resume(struct recorder *recorder, const char *path, uint64_t size);
/* Takes in what the workers have done, and hands them what is new. */
void recording_tick(struct recording *recording, enum append_fsync policy);
/* Inside a script or transaction, whose changes no tick takes: once they are many, waits
 * for the last write and starts another. */
void recording_drain(struct recording *recording);
/* Copies one more chunk. False if it has to wait for the disk, or the copy is done. */
bool recording_copy(struct recording *recording);
/* Whether writers should wait, so that the disk can catch up. */
bool recording_holds_writers(const struct recording *recording);
/* Whether all that the node has is in the file and synced. */
bool recording_is_durable(const struct recording *recording);
/* False once the store's data no longer follows from the file's. It must then be closed. */
bool recording_fits_history(const struct recording *recording);
/* 0 for NULL. */
size_t recording_memory_bytes(const struct recording *recording);
/* It is freed later. With `flush`, a published log is first given all that is left. */
void recording_close(struct recording *recording, bool flush);

/* Carries on with those that are closing, and frees the ones that are done. */
void recordings_close_some(struct recorder *recorder);

/* For recording_writes.c. The first two move new changes from the feed to `gathered`; the second
 * only the frames that the running unit has filled. */
void recording_gather(struct recording *recording);
void recording_gather_part(struct recording *recording);
void recording_detach(struct recording *recording);
void recording_free(struct recording *recording);
