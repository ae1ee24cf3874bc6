/* Commands on a range of a sorted set, by rank, score or name. */
#include "node/types/members/commands/member_buffer.h"
#include "node/types/zset/bounds.h"
#include "node/types/zset/commands.h"
#include "node/types/zset/zset.h"

#include <sys/param.h>

struct query {
    struct bounds bounds;
    bool is_general; /* options choose the kind and the direction, and not the command's name */
    bool stores;
    bool with_scores;
    int64_t offset;
    int64_t limit; /* negative is none */
};

static bool parse_options(struct query *query, struct call *call, size_t at)
{
    struct bounds *bounds = &query->bounds;
    query->limit = -1;
    for (; at < call->argc; at++) {
        struct slice word = call->argv[at];
        bool may_choose_kind = query->is_general && bounds->kind == BY_RANK;
        if (!query->stores && slice_is(word, "withscores")) {
            query->with_scores = true;
        } else if (at + 2 < call->argc && slice_is(word, "limit")) {
            if (!call_integer(call, at + 1, &query->offset) ||
                !call_integer(call, at + 2, &query->limit))
                return false;
            at += 2;
        } else if (query->is_general && !bounds->is_reversed && slice_is(word, "rev")) {
            bounds->is_reversed = true;
        } else if (may_choose_kind && slice_is(word, "byscore")) {
            bounds->kind = BY_SCORE;
        } else if (may_choose_kind && slice_is(word, "bylex")) {
            bounds->kind = BY_NAME;
        } else {
            return call_fail(call, ERR_SYNTAX);
        }
    }
    if (query->limit != -1 && bounds->kind == BY_RANK)
        return call_fail(call, "ERR syntax error, LIMIT is only supported in combination with "
                               "either BYSCORE or BYLEX");
    if (query->with_scores && bounds->kind == BY_NAME)
        return call_fail(call,
                         "ERR syntax error, WITHSCORES not supported in combination with BYLEX");
    return true;
}

/* A negative offset is as large as can be, and so is a negative limit. */
static struct rank_range page_of_range(struct rank_range range, const struct query *query)
{
    size_t skipped = MIN((size_t)query->offset, range.count);
    size_t count = MIN((size_t)query->limit, range.count - skipped);
    range.first += range.is_reversed ? range.count - skipped - count : skipped;
    range.count = count;
    return range;
}

static void run_query(struct call *call, struct query query)
{
    size_t key_at = query.stores ? 2 : 1;
    struct key_ref ref;
    if (!parse_options(&query, call, key_at + 3) ||
        !bounds_parse(&query.bounds, call, key_at + 1) ||
        !call_find_typed(call, call->argv[key_at], TYPE_ZSET, &ref))
        return;
    struct rank_range range = bounds_resolve(&query.bounds, &ref);
    if (query.bounds.kind != BY_RANK)
        range = page_of_range(range, &query);
    call_expect(call, range.count);
    if (!query.stores) {
        member_fn *list = collection_begin(call->reply, TYPE_ZSET, range.count, query.with_scores);
        zset_each(ref.entry, range, list, call->reply);
        return;
    }
    struct member_buffer members = {0};
    range.is_reversed = false;
    zset_each(ref.entry, range, member_buffer_collect, &members);
    member_buffer_store(&members, call, call->argv[1], TYPE_ZSET, EVENT_ZRANGESTORE);
    member_buffer_free(&members);
}

static void cmd_zrange(struct call *call)
{
    run_query(call, (struct query){.is_general = true});
}

static void cmd_zrangestore(struct call *call)
{
    run_query(call, (struct query){.is_general = true, .stores = true});
}

static void cmd_zrevrange(struct call *call)
{
    run_query(call, (struct query){.bounds = {.kind = BY_RANK, .is_reversed = true}});
}

static void cmd_zrangebyscore(struct call *call)
{
    run_query(call, (struct query){.bounds = {.kind = BY_SCORE}});
}

static void cmd_zrevrangebyscore(struct call *call)
{
    run_query(call, (struct query){.bounds = {.kind = BY_SCORE, .is_reversed = true}});
}

static void cmd_zrangebylex(struct call *call)
{
    run_query(call, (struct query){.bounds = {.kind = BY_NAME}});
}

static void cmd_zrevrangebylex(struct call *call)
{
    run_query(call, (struct query){.bounds = {.kind = BY_NAME, .is_reversed = true}});
}

/* Replies the number of members in the range. With an event, removes them. */
static void count_range(struct call *call, enum range_kind kind, enum event event)
{
    struct bounds bounds = {.kind = kind};
    struct edit edit = {.event = event};
    if (!bounds_parse(&bounds, call, 2) ||
        !call_find_typed(call, call->argv[1], TYPE_ZSET, &edit.ref))
        return;
    struct rank_range range = bounds_resolve(&bounds, &edit.ref);
    if (event != EVENT_NONE)
        range_remove(call, &edit, range, NULL);
    reply_integer(call->reply, (int64_t)range.count);
}

static void cmd_zcount(struct call *call)
{
    count_range(call, BY_SCORE, EVENT_NONE);
}

static void cmd_zlexcount(struct call *call)
{
    count_range(call, BY_NAME, EVENT_NONE);
}

static void cmd_zremrangebyrank(struct call *call)
{
    count_range(call, BY_RANK, EVENT_ZREMRANGEBYRANK);
}

static void cmd_zremrangebyscore(struct call *call)
{
    count_range(call, BY_SCORE, EVENT_ZREMRANGEBYSCORE);
}

static void cmd_zremrangebylex(struct call *call)
{
    count_range(call, BY_NAME, EVENT_ZREMRANGEBYLEX);
}

#define LIMIT " [LIMIT offset count]"
#define LISTS -4, CMD_READ | CMD_BRIEF, ONE_KEY(KEY_READ)

static const struct command rows[] = {
    {"zrange", cmd_zrange, LISTS, "key start stop [BYSCORE|BYLEX] [REV]" LIMIT " [WITHSCORES]",
     .summary = "Returns a range of a sorted set."},
    {"zrevrange", cmd_zrevrange, LISTS, "key start stop [WITHSCORES]",
     .summary = "Returns a range of ranks, counted from the highest score."},
    {"zrangebyscore", cmd_zrangebyscore, LISTS, "key min max [WITHSCORES]" LIMIT,
     .summary = "Returns the members between two scores."},
    {"zrevrangebyscore", cmd_zrevrangebyscore, LISTS, "key max min [WITHSCORES]" LIMIT,
     .summary = "Returns the members between two scores, highest first."},
    {"zrangebylex", cmd_zrangebylex, LISTS, "key min max" LIMIT,
     .summary = "Returns the members between two names."},
    {"zrevrangebylex", cmd_zrevrangebylex, LISTS, "key max min" LIMIT,
     .summary = "Returns the members between two names, last first."},
    {"zrangestore", cmd_zrangestore, -5, CMD_WRITE | CMD_GROWS, TWO_KEYS(KEY_OVERWRITE, KEY_READ),
     "dst src min max [BYSCORE|BYLEX] [REV]" LIMIT, .summary = "Stores a range of a sorted set."},
    {"zcount", cmd_zcount, 4, CMD_READ | CMD_FAST, ONE_KEY(KEY_READ), "key min max",
     .summary = "Counts the members between two scores."},
    {"zlexcount", cmd_zlexcount, 4, CMD_READ | CMD_FAST, ONE_KEY(KEY_READ), "key min max",
     .summary = "Counts the members between two names."},
    {"zremrangebyrank", cmd_zremrangebyrank, 4, CMD_WRITE | CMD_BRIEF, ONE_KEY(KEY_DELETE),
     "key start stop", .summary = "Removes the members between two ranks."},
    {"zremrangebyscore", cmd_zremrangebyscore, 4, CMD_WRITE | CMD_BRIEF, ONE_KEY(KEY_DELETE),
     "key min max", .summary = "Removes the members between two scores."},
    {"zremrangebylex", cmd_zremrangebylex, 4, CMD_WRITE | CMD_BRIEF, ONE_KEY(KEY_DELETE),
     "key min max", .summary = "Removes the members between two names."},
    {0},
};

const struct command_family zset_range_commands = {&GROUP_SORTED_SET, rows};
