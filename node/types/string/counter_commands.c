/* Strings that hold numbers. The result travels as the whole string, with its deadline. */
#include "node/types/call/call.h"
#include "node/types/string/commands.h"
#include "proto/number.h"

#include <math.h>

static void store_number(struct key_ref *ref, struct slice text, enum event event)
{
    key_set_string(ref, text, ref->entry != NULL ? entry_deadline(ref->entry) : NO_DEADLINE, event);
}

static void add_integer(struct call *call, int64_t increment)
{
    struct key_ref ref;
    int64_t value = 0;
    if (!call_find_typed(call, call->argv[1], TYPE_STRING, &ref))
        return;
    if (ref.entry != NULL && !number_parse_integer(entry_value(ref.entry), &value)) {
        reply_error(call->reply, ERR_NOT_INTEGER);
    } else if (__builtin_add_overflow(value, increment, &value)) {
        reply_error(call->reply, ERR_OVERFLOW);
    } else {
        char room[NUMBER_TEXT_MAX];
        store_number(&ref, number_format_integer(room, value), EVENT_INCRBY);
        reply_integer(call->reply, value);
    }
}

static void cmd_incr(struct call *call)
{
    add_integer(call, 1);
}

static void cmd_decr(struct call *call)
{
    add_integer(call, -1);
}

static void cmd_incrby(struct call *call)
{
    int64_t increment;
    if (call_integer(call, 2, &increment))
        add_integer(call, increment);
}

static void cmd_decrby(struct call *call)
{
    int64_t decrement;
    if (!call_integer(call, 2, &decrement))
        return;
    if (decrement == INT64_MIN)
        reply_error(call->reply, "ERR decrement would overflow");
    else
        add_integer(call, -decrement);
}

static void cmd_incrbyfloat(struct call *call)
{
    struct key_ref ref;
    long double value = 0, increment;
    if (!call_find_typed(call, call->argv[1], TYPE_STRING, &ref))
        return;
    if ((ref.entry != NULL && !number_parse_long_double(entry_value(ref.entry), &value)) ||
        !number_parse_long_double(call->argv[2], &increment)) {
        reply_error(call->reply, ERR_NOT_FLOAT);
    } else if (!isfinite(value + increment)) {
        reply_error(call->reply, ERR_NOT_FINITE);
    } else {
        char room[NUMBER_LONG_TEXT_MAX];
        struct slice text = number_format_long_double(room, value + increment);
        store_number(&ref, text, EVENT_INCRBYFLOAT);
        reply_bulk(call->reply, text);
    }
}

#define COUNTS (CMD_WRITE | CMD_GROWS | CMD_FAST)

// clang-format off
static const struct command rows[] = {
    {"incr", cmd_incr, 2, COUNTS, ONE_KEY(KEY_READ_WRITE),
     .syntax = "key", .summary = "Adds one to an integer."},
    {"decr", cmd_decr, 2, COUNTS, ONE_KEY(KEY_READ_WRITE),
     .syntax = "key", .summary = "Takes one from an integer."},
    {"incrby", cmd_incrby, 3, COUNTS, ONE_KEY(KEY_READ_WRITE),
     .syntax = "key increment", .summary = "Adds to an integer."},
    {"decrby", cmd_decrby, 3, COUNTS, ONE_KEY(KEY_READ_WRITE),
     .syntax = "key decrement", .summary = "Takes from an integer."},
    {"incrbyfloat", cmd_incrbyfloat, 3, COUNTS, ONE_KEY(KEY_READ_WRITE),
     .syntax = "key increment", .summary = "Adds to a decimal number."},
    {0},
};
// clang-format on

const struct command_family counter_commands = {&GROUP_STRING, rows};
