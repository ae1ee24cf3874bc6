/* Makes records in one pass, and stores them in one step. After a call that returns false, the
 * members do not suit the form, repeat, or lack a sorted set's order, and the draft is of no use.
 */
#pragma once

#include "node/types/members/storage/records.h"

enum {
    /* The most that records without a long text can take. */
    DRAFT_BODIES_BYTES = SMALL_MEMBERS_MAX * (2 * CELL_SHORT_MAX + (int)sizeof(int64_t)),
    TAG_COUNT = UINT8_MAX + 1,
};

struct records_draft {
    enum value_type type;
    size_t width;
    size_t count;
    size_t cell_count;
    size_t bodies_len;
    bool have_long;
    double last_score;
    uint64_t seen_tags[TAG_COUNT / 64];
    uint32_t offsets[SMALL_MEMBERS_MAX]; /* of the names' bodies */
    uint8_t tags[SMALL_MEMBERS_MAX];
    uint8_t heads[SMALL_MEMBERS_MAX * RECORD_CELLS_MAX];
    char bodies[DRAFT_BODIES_BYTES];
};

static inline void records_draft_start(struct records_draft *draft, enum value_type type,
                                       bool is_timed)
{
    memset(draft, 0, offsetof(struct records_draft, offsets));
    draft->type = type;
    draft->width = records_width(type, is_timed);
    draft->last_score = -INFINITY;
}

/* For the cells that follow a record's name. */
static inline __attribute__((always_inline)) bool
records_draft_add_cell(struct records_draft *draft, struct cell cell)
{
    size_t offset = draft->bodies_len;
    size_t end = offset + cell_body_len(cell);
    draft->have_long |= cell.head == CELL_LONG;
    if (draft->have_long && end > SMALL_TEXT_MAX)
        return false;
    draft->bodies_len = end;
    draft->heads[draft->cell_count++] = cell.head;
    cell_write_body(cell, draft->bodies + offset);
    return true;
}

/* Call records_draft_add_name instead. */
bool records_draft_has_name(const struct records_draft *draft, uint8_t tag, struct slice name);
bool records_draft_ends_before(const struct records_draft *draft, struct slice name);

/* Starts a record. The score counts only in a sorted set. */
static inline __attribute__((always_inline)) bool
records_draft_add_name(struct records_draft *draft, struct slice name, struct cell cell,
                       double score)
{
    if (draft->count == records_count_max(draft->type))
        return false;
    if (draft->type == TYPE_ZSET && score <= draft->last_score &&
        (score < draft->last_score || !records_draft_ends_before(draft, name)))
        return false;
    uint8_t tag = record_tag(name);
    uint64_t bit = UINT64_C(1) << tag % 64;
    if ((draft->seen_tags[tag / 64] & bit) != 0 && records_draft_has_name(draft, tag, name))
        return false;
    draft->seen_tags[tag / 64] |= bit;
    draft->last_score = score;
    draft->offsets[draft->count] = (uint32_t)draft->bodies_len;
    draft->tags[draft->count++] = tag;
    return records_draft_add_cell(draft, cell);
}

/* Into an empty value. Emits no change. */
void records_draft_store(const struct records_draft *draft, struct key_ref *ref,
                         int64_t earliest_ms);
