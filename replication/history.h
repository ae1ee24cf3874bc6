/* Which primary wrote which stretch of the stream. Offsets run on across promotions, and each
 * promotion opens a term with a fresh random id, so a term and an offset name one state of the data
 * on any node. */
#pragma once

#include "proto/frame.h"

enum history_verdict {
    HISTORY_HOLDS,   /* the position lies on this history, perhaps further than the node has come */
    HISTORY_LOST,    /* its term ended before its offset */
    HISTORY_UNKNOWN, /* its term is not one of these */
};

enum {
    POSITION_TOKEN_SIZE = 34
};

/* Forgets all terms and writes, and starts a term at the offset. */
void history_reset(struct history *history, uint64_t id, uint64_t offset);
/* Ends the history at the offset and opens a term there. */
void history_branch(struct history *history, uint64_t id, uint64_t offset);

/* Names the offset by the oldest term that reaches it, which the most nodes know. An empty history
 * gives term 0, which no history holds. */
struct position history_position(const struct history *history, uint64_t offset);
/* The oldest term stands for those that are no longer listed. All zeroes for term 0. */
struct term history_term_of(const struct history *history, struct position position);
enum history_verdict history_judge(const struct history *history, struct position position);
/* How far two histories agree, or 0 if they are unrelated. UINT64_MAX if they never part. */
uint64_t history_common_offset(const struct history *a, const struct history *b);

static inline bool lineage_equal(const struct lineage *a, const struct lineage *b)
{
    return a->count == b->count && memcmp(a->ids, b->ids, a->count * sizeof *a->ids) == 0;
}

/* Whether they share a term, and so a clock. */
bool history_is_related(const struct history *a, const struct history *b);
/* Whether a node that has come so far on the history has this client write, and so all before it.
 * What cannot be proved is false. */
bool history_has_write(const struct history *history, uint64_t offset, struct position write);

/* A history without client writes is as good as none. */
static inline bool history_has_writes(const struct history *history)
{
    return history->written.term_id != 0;
}

static inline void history_note_write(struct history *history, uint64_t offset)
{
    history->written = history_position(history, offset);
}

static inline bool position_equal(struct position a, struct position b)
{
    return a.term_id == b.term_id && a.offset == b.offset;
}

static inline struct term history_last(const struct history *history)
{
    return history->terms[history->count - 1];
}

/* The token of LAPSE.POSITION, with a NUL after it. */
void position_format(struct position position, char token[POSITION_TOKEN_SIZE]);
bool position_parse(struct slice token, struct position *position);
