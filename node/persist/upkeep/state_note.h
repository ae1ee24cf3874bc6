/* What a node must know at its next start, beside its data: which replicas to wait for, what it
 * stopped with, and what it has set aside. docs/persistence.md describes the file. */
#pragma once

#include "node/persist/upkeep/recorder.h"

#define SET_ASIDE_PREFIX "set-aside-"

enum {
    SET_ASIDE_FILES_KEPT = 2
};

struct state_note {
    struct recorder *recorder;
    struct buffer replicas;
    uint64_t sync_count; /* and the time, when the replicas were last looked at */
    int64_t looked_at_us;

    bool has_stopped; /* cleanly, with all that it had in its files */
    bool stopped_with_snapshot;
    struct position last_write;

    struct position restored; /* of data that someone put there */
    uint64_t restore_term_id;

    char *set_aside[SET_ASIDE_FILES_KEPT]; /* names in `dir`, the newest first */
    struct buffer obsolete; /* paths to remove once the note is written, each with its NUL */

    bool is_changed;
    bool has_complained;
    struct worker worker; /* owns the rest while it has a job */
    char *path;
    struct buffer text;
    struct buffer removed;
};

void state_note_init(struct state_note *note, struct recorder *recorder);
/* A note that is absent or damaged says nothing. */
void state_note_read(struct state_note *note);
/* The data is loaded. Appends the address hashes of the replicas to wait for. */
void state_note_start(struct state_note *note, struct buffer *expected);
void state_note_restore(struct state_note *note, struct position position, uint64_t term_id);
/* Removes the oldest, if there are too many. */
void state_note_add_set_aside(struct state_note *note, const char *name);
void state_note_stop(struct state_note *note, bool has_snapshot);

/* Follows the replicas, and has changes written. */
void state_note_tick(struct state_note *note);
/* Waits for the worker. */
void state_note_free(struct state_note *note);

static inline bool state_note_is_busy(const struct state_note *note)
{
    return note->is_changed || note->worker.has_job;
}
