/* The append-only log: the file in use, its rewriting, and how far it makes the stream safe. */
#pragma once

#include "node/persist/aof/recording.h"
#include "node/persist/upkeep/saver.h"

struct journal {
    struct saver rewriter;
    struct recording *rewrite; /* while that runs */
    struct recording *current; /* NULL until a rewrite makes one */
    uint64_t base_size;        /* of its full copy */
    bool is_on;                /* appendonly, as of the last tick */
    /* Writes wait for the log. Not so between switching it on at run time and its first file. */
    bool is_binding;
    bool wants_sync;        /* now, whatever appendfsync says */
    struct buffer cause;    /* why changes are not reaching the disk; empty while they are */
    uint64_t failure_count; /* of attempts to get them there */
};

void journal_init(struct journal *journal, struct recorder *recorder);
/* Goes on with the file that was loaded, of which `size` bytes are good. */
void journal_resume(struct journal *journal, uint64_t size, uint64_t base_size);
void journal_tick(struct journal *journal);
/* Closes the files. If the log is on, it is then written anew. */
void journal_restart(struct journal *journal);
/* The recorder must have closed its files. */
void journal_free(struct journal *journal);

/* Writes up to this offset may be answered. UINT64_MAX if none has to wait. */
uint64_t journal_answerable_offset(const struct journal *journal);
/* False while there is no log. */
bool journal_synced_offset(const struct journal *journal, uint64_t *offset);

/* While a rewrite is being put in place, a crash may leave either file. */
static inline bool journal_is_switching(const struct journal *journal)
{
    const struct recording *next = journal->rewrite;
    return next != NULL && next->phase == RECORDING_PUBLISHING;
}

static inline bool journal_is_failing(const struct journal *journal)
{
    return journal->cause.len > 0;
}

/* Before each write of a script or transaction. */
static inline void journal_drain(struct journal *journal)
{
    if (journal->current != NULL)
        recording_drain(journal->current);
    if (journal->rewrite != NULL)
        recording_drain(journal->rewrite);
}
