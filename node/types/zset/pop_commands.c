/* Commands that take members off an end of a sorted set, and their blocking forms. */
#include "node/types/call/multi_pop.h"
#include "node/types/zset/bounds.h"
#include "node/types/zset/commands.h"

#include <sys/param.h>

enum zset_end {
    LOWEST,
    HIGHEST
};

static const char *const END_NAMES[] = {[LOWEST] = "min", [HIGHEST] = "max"};

static inline struct rank_range range_at_end(const struct key_ref *ref, enum zset_end end,
                                             int64_t wanted)
{
    size_t size = collection_size(ref);
    size_t count = MIN((size_t)wanted, size);
    return (struct rank_range){end == HIGHEST ? size - count : 0, count, end == HIGHEST};
}

static inline void take(struct call *call, const struct key_ref *ref, struct rank_range range,
                        member_fn *list)
{
    struct edit edit = {.ref = *ref, .event = range.is_reversed ? EVENT_ZPOPMAX : EVENT_ZPOPMIN};
    range_remove(call, &edit, range, list);
}

static void pop(struct call *call, enum zset_end end)
{
    if (call->argc > 3) {
        call_fail(call, ERR_SYNTAX);
        return;
    }
    bool is_counted = call->argc == 3;
    int64_t wanted = 1;
    struct key_ref ref;
    if ((is_counted && !call_integer_in(call, 2, 0, INT64_MAX, ERR_NOT_POSITIVE, &wanted)) ||
        !call_find_typed(call, call->argv[1], TYPE_ZSET, &ref))
        return;
    struct rank_range range = range_at_end(&ref, end, wanted);
    member_fn *list = list_name_and_score;
    if (is_counted)
        list = collection_begin(call->reply, TYPE_ZSET, range.count, true);
    else
        reply_array(call->reply, 2 * range.count);
    take(call, &ref, range, list);
}

static void cmd_zpopmin(struct call *call)
{
    pop(call, LOWEST);
}

static void cmd_zpopmax(struct call *call)
{
    pop(call, HIGHEST);
}

/* Pops from the first of the keys that exists. A count of 0 asks for one member, in the flat reply
 * of BZPOPMIN. False, with no reply, if there is no such key. */
static bool pop_first(struct call *call, const struct multi_pop *request)
{
    bool is_flat = request->count == 0;
    for (size_t i = 0; i < request->block.key_count; i++) {
        struct key_ref ref;
        if (!call_find_typed(call, call->argv[request->block.first_key + i], TYPE_ZSET, &ref))
            return true;
        if (ref.entry == NULL)
            continue;
        struct rank_range range = range_at_end(&ref, request->end, MAX(request->count, 1));
        reply_array(call->reply, is_flat ? 3 : 2);
        reply_bulk(call->reply, ref.key);
        if (!is_flat)
            reply_array(call->reply, range.count);
        take(call, &ref, range, is_flat ? list_name_and_score : list_score_pair);
        return true;
    }
    return false;
}

static void pop_or_block(struct call *call, struct multi_pop *request, size_t timeout_position)
{
    if (call_timeout_seconds(call, timeout_position, &request->block.timeout_ms) &&
        !pop_first(call, request))
        call_block(call, request->block);
}

static void blocking_pop(struct call *call, enum zset_end end)
{
    struct multi_pop request = {
        .block = {.first_key = 1, .key_count = call->argc - 2, .type = TYPE_ZSET}, .end = end};
    pop_or_block(call, &request, call->argc - 1);
}

static void cmd_bzpopmin(struct call *call)
{
    blocking_pop(call, LOWEST);
}

static void cmd_bzpopmax(struct call *call)
{
    blocking_pop(call, HIGHEST);
}

static void cmd_zmpop(struct call *call)
{
    struct multi_pop request;
    if (multi_pop_parse(call, 1, TYPE_ZSET, END_NAMES, &request) && !pop_first(call, &request))
        reply_null_array(call->reply);
}

static void cmd_bzmpop(struct call *call)
{
    struct multi_pop request;
    if (multi_pop_parse(call, 2, TYPE_ZSET, END_NAMES, &request))
        pop_or_block(call, &request, 1);
}

// clang-format off
#define POPS -2, CMD_WRITE | CMD_FAST, ONE_KEY(KEY_TAKE), "key [count]"
#define WAITS -3, CMD_WRITE | CMD_FAST | CMD_BLOCKING, {{1, -2, 1, KEY_TAKE}}, \
    "key [key ...] timeout"
// clang-format on

static const struct command rows[] = {
    {"zpopmin", cmd_zpopmin, POPS, .summary = "Takes out the members with the lowest scores."},
    {"zpopmax", cmd_zpopmax, POPS, .summary = "Takes out the members with the highest scores."},
    {"bzpopmin", cmd_bzpopmin, WAITS,
     .summary = "Takes the lowest member of the first sorted set that exists, or waits for one."},
    {"bzpopmax", cmd_bzpopmax, WAITS,
     .summary = "Takes the highest member of the first sorted set that exists, or waits for one."},
    {"zmpop", cmd_zmpop, -4, CMD_WRITE | CMD_BRIEF, .keys = {COUNTED_KEYS(1, KEY_TAKE)},
     "numkeys key [key ...] <MIN|MAX> [COUNT count]",
     .summary = "Takes members off the first sorted set that exists."},
    {"bzmpop", cmd_bzmpop, -5, CMD_WRITE | CMD_BLOCKING, .keys = {COUNTED_KEYS(2, KEY_TAKE)},
     "timeout numkeys key [key ...] <MIN|MAX> [COUNT count]",
     .summary = "Takes members off the first sorted set that exists, or waits for one."},
    {0},
};

const struct command_family zset_pop_commands = {&GROUP_SORTED_SET, rows};
