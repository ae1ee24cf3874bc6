#include "node/types/zset/zset.h"

#include "node/types/members/storage/member_form.h"

bool zset_score(const struct entry *entry, struct slice name, double *score)
{
    struct member member;
    if (entry == NULL || !members_find(entry, name, &member))
        return false;
    *score = member.score;
    return true;
}

size_t zset_count_before(const struct entry *entry, const struct probe *probe)
{
    return form_of(entry)->count_before(entry, probe);
}

size_t zset_rank(const struct entry *entry, const struct member *member)
{
    if (!entry->indirect)
        return member->index;
    return zset_count_before(entry, &(struct probe){.kind = PROBE_SCORE_THEN_NAME,
                                                    .score = member->score,
                                                    .name = member->name,
                                                    .node = member->node});
}

void zset_each(const struct entry *entry, struct rank_range range, member_fn *visit, void *context)
{
    if (range.count > 0)
        form_of(entry)->each_ranked(entry, range, visit, context);
}

void zset_at(const struct entry *entry, size_t rank, struct member *member)
{
    form_of(entry)->at(entry, rank, member);
}
