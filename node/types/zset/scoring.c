#include "node/types/zset/scoring.h"

#include <math.h>

static inline unsigned option_named(struct slice word)
{
    static const char *const names[] = {"nx", "xx", "ch", "gt", "lt", "incr"};
    if (word.len == 0 || word.data[0] <= '9')
        return 0;
    for (unsigned bit = 0; bit < COUNT_OF(names); bit++) {
        if (slice_is(word, names[bit]))
            return 1U << bit;
    }
    return 0;
}

size_t scoring_parse(struct scoring *scoring, const struct call *call, unsigned allowed)
{
    size_t at = 2;
    for (; at < call->argc; at++) {
        unsigned option = option_named(call->argv[at]) & allowed;
        if (option == 0)
            break;
        scoring->options |= option;
    }
    return at;
}

bool scoring_begin(struct scoring *scoring, struct call *call)
{
    scoring->edit.event = (scoring->options & SCORING_INCR) != 0 ? EVENT_ZINCR : EVENT_ZADD;
    if ((scoring->options & SCORING_XX) != 0)
        return call_find_typed(call, call->argv[1], TYPE_ZSET, &scoring->edit.ref);
    return call_find_or_create(call, call->argv[1], TYPE_ZSET, &scoring->edit.ref);
}

enum scoring_outcome scoring_apply(struct scoring *scoring, struct slice name, double *score,
                                   bool is_last)
{
    unsigned options = scoring->options;
    struct member member;
    bool exists = members_get(&scoring->edit.ref, name, &member);
    if ((options & (exists ? SCORING_NX : SCORING_XX)) != 0)
        return SCORE_REFUSED;
    if (exists) {
        if ((options & SCORING_INCR) != 0)
            *score += member.score;
        if (isnan(*score))
            return SCORE_NOT_A_NUMBER;
        if (((options & SCORING_GT) != 0 && *score <= member.score) ||
            ((options & SCORING_LT) != 0 && *score >= member.score))
            return SCORE_REFUSED;
        if (*score == member.score)
            return SCORE_SET;
    }
    scoring->added_count += !exists;
    member.score = *score;
    edit_put(&scoring->edit, &member, is_last);
    return SCORE_SET;
}

void scoring_end(struct scoring *scoring, struct call *call)
{
    edit_end(&scoring->edit);
    size_t count =
        (scoring->options & SCORING_CH) != 0 ? scoring->edit.count : scoring->added_count;
    reply_integer(call->reply, (int64_t)count);
}
