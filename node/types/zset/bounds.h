/* The two ends of a range in a sorted set, as commands give them. */
#pragma once

#include "node/types/members/commands/collection.h"

enum range_kind {
    BY_RANK,
    BY_SCORE,
    BY_NAME,
};

struct bound {
    int64_t index;
    struct probe probe;
    int infinity; /* of names: -1 before all, 1 after all */
};

struct bounds {
    enum range_kind kind;
    bool is_reversed;
    struct bound low;
    struct bound high;
};

/* Reads two arguments into bounds that have their kind and direction. */
bool bounds_parse(struct bounds *bounds, struct call *call, size_t position);
/* Empty if the key is absent. */
struct rank_range bounds_resolve(const struct bounds *bounds, const struct key_ref *ref);

/* Removes the members and ends the edit. list, if there is one, first writes each to the reply. */
void range_remove(struct call *call, struct edit *edit, struct rank_range range, member_fn *list);
