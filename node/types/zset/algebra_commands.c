/* Commands that combine sorted sets. */
#include "node/types/members/commands/algebra.h"
#include "node/types/members/commands/collection.h"
#include "node/types/zset/commands.h"

/* From the number of keys at the position. */
static bool open_operands(struct algebra *algebra, struct call *call, size_t position)
{
    int64_t key_count;
    if (!call_integer(call, position, &key_count))
        return false;
    if (key_count < 1) {
        reply_errorf(call->reply, "ERR at least 1 input key is needed for '%s' command",
                     call->command->full_name);
        return false;
    }
    if ((size_t)key_count >= call->argc - position)
        return call_fail(call, ERR_SYNTAX);
    return algebra_open(algebra, call, position + 1, (size_t)key_count, TYPE_ZSET);
}

static bool parse_weights(struct algebra *algebra, struct call *call, size_t position)
{
    for (size_t i = 0; i < algebra->operand_count; i++) {
        if (!number_parse_double(call->argv[position + i], &algebra->operands[i].weight))
            return call_fail(call, "ERR weight value is not a float");
    }
    return true;
}

static bool parse_merge_rule(struct algebra *algebra, struct call *call, size_t position)
{
    static const char *const names[] = {
        [MERGE_SUM] = "sum", [MERGE_MIN] = "min", [MERGE_MAX] = "max", [MERGE_COUNT] = "count"};
    for (algebra->merge_rule = 0; algebra->merge_rule < COUNT_OF(names); algebra->merge_rule++) {
        if (slice_is(call->argv[position], names[algebra->merge_rule]))
            return true;
    }
    return call_fail(call, ERR_SYNTAX);
}

/* with_scores is NULL for a command that lacks the option. */
static bool parse_options(struct algebra *algebra, struct call *call, size_t at, bool *with_scores)
{
    bool merges = algebra->operation != OPERATION_DIFFERENCE;
    while (at < call->argc) {
        struct slice word = call->argv[at++];
        size_t left = call->argc - at;
        if (merges && left >= algebra->operand_count && slice_is(word, "weights")) {
            if (!parse_weights(algebra, call, at))
                return false;
            at += algebra->operand_count;
        } else if (merges && left > 0 && slice_is(word, "aggregate")) {
            if (!parse_merge_rule(algebra, call, at++))
                return false;
        } else if (with_scores != NULL && slice_is(word, "withscores")) {
            *with_scores = true;
        } else {
            return call_fail(call, ERR_SYNTAX);
        }
    }
    return true;
}

/* With an event, argument 1 is where the result goes. */
static void combine(struct call *call, enum operation operation, enum event event)
{
    struct algebra algebra = {.operation = operation};
    bool stores = event != EVENT_NONE;
    bool with_scores = false;
    size_t position = stores ? 2 : 1;
    if (open_operands(&algebra, call, position) &&
        parse_options(&algebra, call, position + 1 + algebra.operand_count,
                      stores ? NULL : &with_scores)) {
        algebra_run(&algebra);
        struct member_buffer *result = &algebra.result;
        if (stores) {
            member_buffer_store(result, call, call->argv[1], TYPE_ZSET, event);
        } else {
            member_buffer_sort(result);
            member_buffer_each(
                result,
                collection_begin(call->reply, TYPE_ZSET, member_buffer_count(result), with_scores),
                call->reply);
        }
    }
    algebra_free(&algebra);
}

static void cmd_zunion(struct call *call)
{
    combine(call, OPERATION_UNION, EVENT_NONE);
}

static void cmd_zinter(struct call *call)
{
    combine(call, OPERATION_INTERSECTION, EVENT_NONE);
}

static void cmd_zdiff(struct call *call)
{
    combine(call, OPERATION_DIFFERENCE, EVENT_NONE);
}

static void cmd_zunionstore(struct call *call)
{
    combine(call, OPERATION_UNION, EVENT_ZUNIONSTORE);
}

static void cmd_zinterstore(struct call *call)
{
    combine(call, OPERATION_INTERSECTION, EVENT_ZINTERSTORE);
}

static void cmd_zdiffstore(struct call *call)
{
    combine(call, OPERATION_DIFFERENCE, EVENT_ZDIFFSTORE);
}

static void cmd_zintercard(struct call *call)
{
    struct algebra algebra = {0};
    if (open_operands(&algebra, call, 1) &&
        algebra_parse_limit(&algebra, call, 2 + algebra.operand_count))
        algebra_reply_count(&algebra, call);
    algebra_free(&algebra);
}

// clang-format off
#define MERGING " [WEIGHTS weight [weight ...]] [AGGREGATE <SUM|MIN|MAX|COUNT>]"
#define COMBINES -3, CMD_READ, {COUNTED_KEYS(1, KEY_READ)}, "numkeys key [key ...]"
#define STORES -4, CMD_WRITE | CMD_GROWS, {{1, 1, 1, KEY_OVERWRITE}, COUNTED_KEYS(2, KEY_READ)}, \
    "destination numkeys key [key ...]"
// clang-format on

static const struct command rows[] = {
    {"zunion", cmd_zunion, COMBINES MERGING " [WITHSCORES]",
     .summary = "Returns the union of sorted sets."},
    {"zinter", cmd_zinter, COMBINES MERGING " [WITHSCORES]",
     .summary = "Returns the intersection of sorted sets."},
    {"zdiff", cmd_zdiff, COMBINES " [WITHSCORES]",
     .summary = "Returns what only the first sorted set has."},
    {"zintercard", cmd_zintercard, COMBINES " [LIMIT limit]",
     .summary = "Counts the members that all of the sorted sets have."},
    {"zunionstore", cmd_zunionstore, STORES MERGING, .summary = "Stores the union of sorted sets."},
    {"zinterstore", cmd_zinterstore, STORES MERGING,
     .summary = "Stores the intersection of sorted sets."},
    {"zdiffstore", cmd_zdiffstore, STORES, .summary = "Stores what only the first sorted set has."},
    {0},
};

const struct command_family zset_algebra_commands = {&GROUP_SORTED_SET, rows};
