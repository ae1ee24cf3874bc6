/* INCREX: a counter with bounds and a deadline, as a rate limiter needs. */
#include "node/types/call/time_form.h"
#include "node/types/string/commands.h"
#include "proto/number.h"

#include <float.h>
#include <math.h>

struct counting {
    /* Positions of the options' arguments, or 0. */
    size_t increment_at;
    size_t lower_at;
    size_t upper_at;
    size_t time_at;

    bool is_float;
    bool saturates;
    bool persists;
    bool keeps_deadline; /* if there is one */
    enum time_form form;
    int64_t deadline_ms;

    int64_t integer_increment;
    long double float_increment;
};

static bool parse_increment(struct call *call, size_t at, struct counting *counting)
{
    counting->increment_at = at;
    if (!counting->is_float)
        return number_parse_integer(call->argv[at], &counting->integer_increment) ||
               call_fail(call, "ERR Increment is not an integer or out of range");
    if (!number_parse_long_double(call->argv[at], &counting->float_increment))
        return call_fail(call, "ERR Increment is not a valid float");
    return isfinite(counting->float_increment) ||
           call_fail(call, "ERR BYFLOAT increment cannot be Infinity");
}

/* Moves *at to the option's last argument. None may be repeated. */
static bool parse_option(struct call *call, size_t *at, struct counting *counting)
{
    struct slice word = call->argv[*at];
    bool has_value = *at + 1 < call->argc;
    bool is_untimed = counting->time_at == 0 && !counting->persists;
    enum time_form form = time_form_of(word);
    if (has_value && is_untimed && form != TIME_FORM_COUNT) {
        counting->form = form;
        counting->time_at = ++*at;
    } else if (has_value && counting->increment_at == 0 &&
               (slice_is(word, "byint") || slice_is(word, "byfloat"))) {
        counting->is_float = word.len == SLICE("byfloat").len;
        return parse_increment(call, ++*at, counting);
    } else if (has_value && counting->upper_at == 0 && slice_is(word, "ubound")) {
        counting->upper_at = ++*at;
    } else if (has_value && counting->lower_at == 0 && slice_is(word, "lbound")) {
        counting->lower_at = ++*at;
    } else if (!counting->keeps_deadline && !counting->persists && slice_is(word, "enx")) {
        counting->keeps_deadline = true;
    } else if (!counting->saturates && slice_is(word, "saturate")) {
        counting->saturates = true;
    } else if (is_untimed && !counting->keeps_deadline && slice_is(word, "persist")) {
        counting->persists = true;
    } else {
        return call_fail(call, ERR_SYNTAX);
    }
    return true;
}

/* What is left to check once the bounds are read. */
static bool find_counter(struct call *call, struct counting *counting, bool has_room,
                         struct key_ref *ref)
{
    if (!has_room)
        return call_fail(call, "ERR LBOUND can't be greater than UBOUND");
    if (counting->keeps_deadline && counting->time_at == 0)
        return call_fail(call, "ERR ENX flag requires an expiration");
    return (counting->time_at == 0 ||
            time_form_read(call, counting->time_at, counting->form, 1, &counting->deadline_ms)) &&
           call_find_typed(call, call->argv[1], TYPE_STRING, ref);
}

static void store_count(struct key_ref *ref, const struct counting *counting, struct slice text)
{
    enum event event = counting->is_float ? EVENT_INCRBYFLOAT : EVENT_INCRBY;
    int64_t old_ms = ref->entry != NULL ? entry_deadline(ref->entry) : NO_DEADLINE;
    if (counting->time_at == 0 || (counting->keeps_deadline && old_ms != NO_DEADLINE)) {
        key_set_string(ref, text, counting->persists ? NO_DEADLINE : old_ms, event);
        if (counting->persists && old_ms != NO_DEADLINE)
            key_announce(ref, EVENT_PERSIST);
    } else if (counting->deadline_ms > key_hiding_time(ref->store)) {
        key_set_string(ref, text, counting->deadline_ms, event);
        key_announce(ref, EVENT_EXPIRE);
    } else if (ref->entry != NULL) {
        key_delete(ref, EVENT_DEL);
    }
}

static bool count_integer(struct call *call, struct counting *counting)
{
    int64_t lower = INT64_MIN, upper = INT64_MAX, old = 0, applied;
    struct key_ref ref = {0};
    if (counting->lower_at > 0 && !number_parse_integer(call->argv[counting->lower_at], &lower))
        return call_fail(call, "ERR LBOUND is not an integer or out of range");
    if (counting->upper_at > 0 && !number_parse_integer(call->argv[counting->upper_at], &upper))
        return call_fail(call, "ERR UBOUND is not an integer or out of range");
    if (!find_counter(call, counting, lower <= upper, &ref))
        return false;
    if (ref.entry != NULL && !number_parse_integer(entry_value(ref.entry), &old))
        return call_fail(call, ERR_NOT_INTEGER);
    __int128_t sum = (__int128_t)old + counting->integer_increment;
    int64_t bounded = sum < lower ? lower : sum > upper ? upper : (int64_t)sum;
    bool counts = bounded == sum || counting->saturates;
    int64_t value = counts ? bounded : old;
    if (__builtin_sub_overflow(value, old, &applied))
        return call_fail(call, "ERR applied increment would overflow");
    char room[NUMBER_TEXT_MAX];
    if (counts)
        store_count(&ref, counting, number_format_integer(room, value));
    reply_array(call->reply, 2);
    reply_integer(call->reply, value);
    reply_integer(call->reply, applied);
    return true;
}

static bool count_float(struct call *call, struct counting *counting)
{
    long double lower = -LDBL_MAX, upper = LDBL_MAX, old = 0;
    struct key_ref ref = {0};
    if (counting->lower_at > 0 && !number_parse_long_double(call->argv[counting->lower_at], &lower))
        return call_fail(call, "ERR LBOUND is not a valid float");
    if (counting->upper_at > 0 && !number_parse_long_double(call->argv[counting->upper_at], &upper))
        return call_fail(call, "ERR UBOUND is not a valid float");
    if (!find_counter(call, counting, lower <= upper, &ref))
        return false;
    if (ref.entry != NULL && !number_parse_long_double(entry_value(ref.entry), &old))
        return call_fail(call, ERR_NOT_FLOAT);
    if (isinf(old))
        return call_fail(call, "ERR value cannot be Infinity");
    long double sum = old + counting->float_increment;
    long double bounded = sum < lower ? lower : sum > upper ? upper : sum;
    bool counts = (bounded == sum && isfinite(sum)) || counting->saturates;
    long double value = counts ? bounded : old;
    if (isinf(value - old))
        return call_fail(call, "ERR applied increment would be Infinity");
    char room[NUMBER_LONG_TEXT_MAX];
    struct slice text = number_format_long_double(room, value);
    if (counts)
        store_count(&ref, counting, text);
    reply_array(call->reply, 2);
    reply_double_text(call->reply, text);
    reply_double_text(call->reply, number_format_long_double(room, value - old));
    return true;
}

static void cmd_increx(struct call *call)
{
    struct counting counting = {.integer_increment = 1};
    for (size_t at = 2; at < call->argc; at++) {
        if (!parse_option(call, &at, &counting))
            return;
    }
    (counting.is_float ? count_float : count_integer)(call, &counting);
}

static const struct command rows[] = {
    {"increx", cmd_increx, -2, CMD_WRITE | CMD_GROWS | CMD_FAST, ONE_KEY(KEY_READ_WRITE),
     "key [BYFLOAT increment|BYINT increment] [SATURATE] [LBOUND lowerbound] [UBOUND upperbound] "
     "[" TIME_FORM_SYNTAX "|PERSIST] [ENX]",
     .summary = "Adds to a number within bounds, and sets its deadline."},
    {0},
};

const struct command_family bounded_counter_commands = {&GROUP_STRING, rows};
