/* One member of a hash, set or sorted set, as a lookup or a visit presents it. */
#pragma once

#include "node/store/table/entry.h"
#include "node/types/containers/rank_range.h"
#include "proto/number.h"

/* The slices are borrowed, from the collection or from this struct, so do not copy it. All of it is
 * good only until the collection changes. */
struct member {
    struct slice name;
    struct slice value;  /* in a hash */
    int64_t deadline_ms; /* in a hash; otherwise NO_DEADLINE */
    double score;        /* in a sorted set; otherwise 0 */
    bool is_stored;

    /* Where it is, or would go, which spares a change a second search. */
    const struct member_form *form; /* only where it was found by name */
    size_t index;
    size_t offset;
    uint64_t hash;
    struct entry *node;

    char name_room[NUMBER_TEXT_MAX];
    char value_room[NUMBER_TEXT_MAX];
};

/* Must not change the collection that it is called for. */
typedef void member_fn(void *context, const struct member *member);

enum probe_kind {
    PROBE_SCORE,
    PROBE_NAME, /* has meaning only where all scores are equal */
    PROBE_SCORE_THEN_NAME,
    PROBE_SCORE_THEN_ADDRESS, /* inside a rank tree only, and always after equals */
};

/* A place in the order of members. */
struct probe {
    enum probe_kind kind;
    bool is_after_equals;
    double score;
    struct slice name;
    const struct entry *node; /* optional: the member that has this name */
};

/* Whether the probe lies after a member that compares with it so. */
static inline bool probe_is_after(const struct probe *probe, int order)
{
    return order < 0 || (order == 0 && probe->is_after_equals);
}
