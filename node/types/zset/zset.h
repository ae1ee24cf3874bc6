/* Sorted sets: members in order of score, then of name. Rank 0 is the least. See also members.h. */
#pragma once

#include "node/types/members/storage/members.h"

/* False if the member is absent or entry is NULL. */
bool zset_score(const struct entry *entry, struct slice name, double *score);

size_t zset_count_before(const struct entry *entry, const struct probe *probe);
/* Of a member that was just found. */
size_t zset_rank(const struct entry *entry, const struct member *member);

/* The ranks must exist. entry may be NULL if there are none. */
void zset_each(const struct entry *entry, struct rank_range range, member_fn *visit, void *context);
/* Visits the members, unless `visit` is NULL, removes them, and emits that with the event at the
 * end. Some member must stay. */
void zset_remove_range(struct key_ref *ref, struct rank_range range, enum event event,
                       member_fn *visit, void *context);
