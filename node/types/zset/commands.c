/* Sorted-set commands on named members. Ranges, pops and combinations have files of their own. */
#include "node/types/zset/commands.h"
#include "node/types/zset/scoring.h"
#include "node/types/zset/zset.h"

static bool check_options(struct call *call, unsigned options, size_t argument_count)
{
    if (argument_count == 0 || argument_count % 2 != 0)
        return call_fail(call, ERR_SYNTAX);
    if ((options & SCORING_NX) != 0 && (options & SCORING_XX) != 0)
        return call_fail(call, "ERR XX and NX options at the same time are not compatible");
    unsigned exclusive = options & (SCORING_NX | SCORING_GT | SCORING_LT);
    if ((exclusive & (exclusive - 1)) != 0)
        return call_fail(call, "ERR GT, LT, and/or NX options at the same time are not compatible");
    if ((options & SCORING_INCR) != 0 && argument_count > 2)
        return call_fail(call, "ERR INCR option supports a single increment-element pair");
    return true;
}

static void increment(struct call *call, struct scoring *scoring, double score)
{
    switch (scoring_apply(scoring, call->argv[call->argc - 1], &score, true)) {
    case SCORE_SET:
        reply_double(call->reply, score);
        break;
    case SCORE_REFUSED:
        reply_null(call->reply);
        break;
    case SCORE_NOT_A_NUMBER:
        call_fail(call, "ERR resulting score is not a number (NaN)");
    }
}

static void add(struct call *call, unsigned implied_options)
{
    struct scoring scoring = {.options = implied_options};
    size_t first = scoring_parse(&scoring, call, UINT32_MAX);
    if (!check_options(call, scoring.options, call->argc - first))
        return;
    /* Nothing changes unless all scores are valid. Going backwards leaves the first one read. */
    double score = 0;
    for (size_t at = call->argc; at > first; at -= 2) {
        if (!call_double(call, at - 2, &score))
            return;
    }
    if (!scoring_begin(&scoring, call))
        return;
    if ((scoring.options & SCORING_INCR) != 0) {
        increment(call, &scoring, score);
        return;
    }
    for (size_t at = first; at < call->argc; at += 2) {
        if (at > first)
            number_parse_double(call->argv[at], &score);
        collection_look_ahead(call, &scoring.edit.ref, first + 1, at + 1, 2);
        scoring_apply(&scoring, call->argv[at + 1], &score, at + 2 == call->argc);
    }
    scoring_end(&scoring, call);
}

static void cmd_zadd(struct call *call)
{
    add(call, 0);
}

static void cmd_zincrby(struct call *call)
{
    add(call, SCORING_INCR);
}

static void cmd_zrem(struct call *call)
{
    collection_remove(call, TYPE_ZSET, EVENT_ZREM);
}

static inline void reply_scores(struct call *call, bool in_array)
{
    struct key_ref ref;
    if (!call_find_typed(call, call->argv[1], TYPE_ZSET, &ref))
        return;
    if (in_array)
        reply_array(call->reply, call->argc - 2);
    for (size_t i = 2; i < call->argc; i++) {
        double score;
        collection_look_ahead(call, &ref, 2, i, 1);
        if (zset_score(ref.entry, call->argv[i], &score))
            reply_double(call->reply, score);
        else
            reply_null(call->reply);
    }
}

static void cmd_zscore(struct call *call)
{
    reply_scores(call, false);
}

static void cmd_zmscore(struct call *call)
{
    reply_scores(call, true);
}

static bool check_rank_option(struct call *call)
{
    if (call->argc > 4)
        return call_fail_arity(call);
    return call->argc == 3 || slice_is(call->argv[3], "withscore") || call_fail(call, ERR_SYNTAX);
}

static void reply_rank(struct call *call, bool is_reversed)
{
    struct key_ref ref;
    if (!check_rank_option(call) || !call_find_typed(call, call->argv[1], TYPE_ZSET, &ref))
        return;
    bool with_score = call->argc == 4;
    struct member member;
    if (!members_get(&ref, call->argv[2], &member)) {
        (with_score ? reply_null_array : reply_null)(call->reply);
        return;
    }
    size_t rank = zset_rank(ref.entry, &member);
    if (with_score)
        reply_array(call->reply, 2);
    reply_integer(call->reply, (int64_t)(is_reversed ? collection_size(&ref) - 1 - rank : rank));
    if (with_score)
        reply_double(call->reply, member.score);
}

static void cmd_zrank(struct call *call)
{
    reply_rank(call, false);
}

static void cmd_zrevrank(struct call *call)
{
    reply_rank(call, true);
}

static void cmd_zcard(struct call *call)
{
    collection_count(call, TYPE_ZSET);
}

static void cmd_zrandmember(struct call *call)
{
    collection_draw(call, TYPE_ZSET, "withscores");
}

static void cmd_zscan(struct call *call)
{
    collection_scan(call, TYPE_ZSET);
}

static const struct command rows[] = {
    {"zadd", cmd_zadd, -4, CMD_WRITE | CMD_GROWS | CMD_FAST, ONE_KEY(KEY_WRITE),
     "key [NX|XX] [GT|LT] [CH] [INCR] score member [score member ...]",
     .summary = "Adds members to a sorted set, or changes their scores.", .member_at = 3},
    {"zincrby", cmd_zincrby, 4, CMD_WRITE | CMD_GROWS | CMD_FAST, ONE_KEY(KEY_READ_WRITE),
     "key increment member", .summary = "Adds a number to a member's score.", .member_at = 3},
    {"zrem", cmd_zrem, -3, CMD_WRITE | CMD_FAST, ONE_KEY(KEY_DELETE), "key member [member ...]",
     .summary = "Removes members from a sorted set."},
    {"zscore", cmd_zscore, 3, CMD_READ | CMD_FAST, ONE_KEY(KEY_READ), "key member",
     .summary = "Returns a member's score."},
    {"zmscore", cmd_zmscore, -3, CMD_READ | CMD_FAST, ONE_KEY(KEY_READ), "key member [member ...]",
     .summary = "Returns the scores of several members."},
    {"zrank", cmd_zrank, -3, CMD_READ | CMD_FAST, ONE_KEY(KEY_READ), "key member [WITHSCORE]",
     .summary = "Returns a member's place, counted from the lowest score."},
    {"zrevrank", cmd_zrevrank, -3, CMD_READ | CMD_FAST, ONE_KEY(KEY_READ), "key member [WITHSCORE]",
     .summary = "Returns a member's place, counted from the highest score."},
    {"zcard", cmd_zcard, 2, CMD_READ | CMD_FAST, ONE_KEY(KEY_PEEK), "key",
     .summary = "Counts the members of a sorted set."},
    {"zrandmember", cmd_zrandmember, -2, CMD_READ | CMD_BRIEF, ONE_KEY(KEY_READ),
     "key [count [WITHSCORES]]", .summary = "Returns members of a sorted set chosen by chance."},
    {"zscan", cmd_zscan, -3, CMD_READ, ONE_KEY(KEY_READ),
     "key cursor [MATCH pattern] [COUNT count] [NOSCORES]",
     .summary = "Returns the next page of a sorted set's members."},
    {0},
};

const struct command_family zset_commands = {&GROUP_SORTED_SET, rows};
