/* Commands that combine sets. */
#include "node/types/members/commands/collection.h"
#include "node/types/members/commands/integer_algebra.h"
#include "node/types/set/commands.h"

/* With an event, these store the result under argument 1. Otherwise they reply it. */

static void deliver_integers(struct call *call, const struct integer_set *set, enum event event)
{
    struct key_ref ref;
    if (event == EVENT_NONE) {
        reply_set(call->reply, set->count);
        for (size_t i = 0; i < set->count; i++)
            reply_bulk_integer(call->reply, set->items[i]);
    } else if (collection_replace(call, call->argv[1], TYPE_SET, set->count, &ref)) {
        set_fill_integers(&ref, set, event);
    }
}

static void deliver_texts(struct call *call, struct member_buffer *set, enum event event)
{
    if (event == EVENT_NONE) {
        reply_set(call->reply, member_buffer_count(set));
        member_buffer_each(set, list_name, call->reply);
    } else {
        member_buffer_store(set, call, call->argv[1], TYPE_SET, event);
    }
}

static void combine(struct call *call, enum operation operation, enum event event)
{
    struct algebra algebra = {.operation = operation};
    size_t first_key = event == EVENT_NONE ? 1 : 2;
    if (algebra_open(&algebra, call, first_key, call->argc - first_key, TYPE_SET)) {
        struct integer_set integers;
        if (integer_algebra_run(&algebra, &integers)) {
            deliver_integers(call, &integers, event);
        } else {
            algebra_run(&algebra);
            deliver_texts(call, &algebra.result, event);
        }
    }
    algebra_free(&algebra);
}

static void cmd_sunion(struct call *call)
{
    combine(call, OPERATION_UNION, EVENT_NONE);
}

static void cmd_sinter(struct call *call)
{
    combine(call, OPERATION_INTERSECTION, EVENT_NONE);
}

static void cmd_sdiff(struct call *call)
{
    combine(call, OPERATION_DIFFERENCE, EVENT_NONE);
}

static void cmd_sunionstore(struct call *call)
{
    combine(call, OPERATION_UNION, EVENT_SUNIONSTORE);
}

static void cmd_sinterstore(struct call *call)
{
    combine(call, OPERATION_INTERSECTION, EVENT_SINTERSTORE);
}

static void cmd_sdiffstore(struct call *call)
{
    combine(call, OPERATION_DIFFERENCE, EVENT_SDIFFSTORE);
}

static void cmd_sintercard(struct call *call)
{
    int64_t key_count;
    if (!call_integer_in(call, 1, 1, INT64_MAX, "ERR numkeys should be greater than 0", &key_count))
        return;
    struct algebra algebra = {0};
    if ((size_t)key_count > call->argc - 2)
        call_fail(call, "ERR Number of keys can't be greater than number of args");
    else if (algebra_parse_limit(&algebra, call, 2 + (size_t)key_count) &&
             algebra_open(&algebra, call, 2, (size_t)key_count, TYPE_SET))
        algebra_reply_count(&algebra, call);
    algebra_free(&algebra);
}

// clang-format off
#define COMBINES -2, CMD_READ, ALL_KEYS(KEY_READ), "key [key ...]"
#define STORES -3, CMD_WRITE | CMD_GROWS, {{1, 1, 1, KEY_OVERWRITE}, {2, -1, 1, KEY_READ}}, \
    "destination key [key ...]"
// clang-format on

static const struct command rows[] = {
    {"sunion", cmd_sunion, COMBINES, .summary = "Returns the members that any of the sets has."},
    {"sinter", cmd_sinter, COMBINES, .summary = "Returns the members that all of the sets have."},
    {"sdiff", cmd_sdiff, COMBINES, .summary = "Returns the members that only the first set has."},
    {"sunionstore", cmd_sunionstore, STORES, .summary = "Stores the union of sets."},
    {"sinterstore", cmd_sinterstore, STORES, .summary = "Stores the intersection of sets."},
    {"sdiffstore", cmd_sdiffstore, STORES, .summary = "Stores what only the first set has."},
    {"sintercard", cmd_sintercard, -3, CMD_READ, .keys = {COUNTED_KEYS(1, KEY_READ)},
     "numkeys key [key ...] [LIMIT limit]",
     .summary = "Counts the members that all of the sets have."},
    {0},
};

const struct command_family set_algebra_commands = {&GROUP_SET, rows};
