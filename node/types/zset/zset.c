#include "node/types/zset/zset.h"

#include "node/types/members/storage/member_form.h"

#include <sys/param.h>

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

struct removal {
    const struct key_ref *ref;
    size_t left;
    enum event event;
    member_fn *visit;
    void *context;
};

static void emit_removal(void *context, const struct member *member)
{
    struct removal *removal = context;
    if (removal->visit != NULL)
        removal->visit(removal->context, member);
    enum event event = --removal->left == 0 ? removal->event : EVENT_NONE;
    key_emit(removal->ref,
             (struct change){.kind = CHANGE_REMOVE, .event = event, .member = member->name});
}

void zset_remove_range(struct key_ref *ref, struct rank_range range, enum event event,
                       member_fn *visit, void *context)
{
    key_before_edit(ref);
    const struct member_form *form = form_of(ref->entry);
    struct removal removal = {ref, range.count, event, visit, context};
    while (removal.left > 0) {
        size_t count = MIN(removal.left, REMOVED_RANKS_MAX);
        size_t first = range.first + (range.is_reversed ? removal.left - count : 0);
        form->each_ranked(ref->entry, (struct rank_range){first, count, range.is_reversed},
                          emit_removal, &removal);
        form->remove_ranked(ref, first, count);
    }
}
