/* Setting, reading and removing a key's deadline. */
#include "node/types/call/time_form.h"
#include "node/types/generic/commands.h"

enum condition {
    IF_NONE = 1,
    IF_ANY = 2,
    IF_LATER = 4,
    IF_EARLIER = 8
};

static bool read_conditions(struct call *call, unsigned *conditions)
{
    static const char *const NAMES[] = {"nx", "xx", "gt", "lt"};
    for (size_t i = 3; i < call->argc; i++) {
        size_t bit = 0;
        while (bit < COUNT_OF(NAMES) && !slice_is(call->argv[i], NAMES[bit]))
            bit++;
        if (bit == COUNT_OF(NAMES)) {
            reply_errorf(call->reply, "ERR Unsupported option %.*s", SLICE_FORMAT(call->argv[i]));
            return false;
        }
        *conditions |= 1U << bit;
    }
    if ((*conditions & IF_NONE) != 0 && *conditions != IF_NONE)
        return call_fail(call,
                         "ERR NX and XX, GT or LT options at the same time are not compatible");
    if ((*conditions & IF_LATER) != 0 && (*conditions & IF_EARLIER) != 0)
        return call_fail(call, "ERR GT and LT options at the same time are not compatible");
    return true;
}

static bool conditions_hold(unsigned conditions, int64_t old_ms, int64_t new_ms)
{
    unsigned holding = (old_ms == NO_DEADLINE ? IF_NONE : IF_ANY) |
                       (new_ms > old_ms ? IF_LATER : 0) | (new_ms < old_ms ? IF_EARLIER : 0);
    return (conditions & ~holding) == 0;
}

static void set_deadline(struct call *call, enum time_form form)
{
    unsigned conditions = 0;
    int64_t deadline_ms;
    if (!read_conditions(call, &conditions) ||
        !time_form_read(call, 2, form, INT64_MIN, &deadline_ms))
        return;
    struct key_ref ref = call_find(call, call->argv[1]);
    bool sets =
        ref.entry != NULL && conditions_hold(conditions, entry_deadline(ref.entry), deadline_ms);
    if (sets)
        key_expire_at(&ref, deadline_ms);
    reply_integer(call->reply, sets);
}

static void show_deadline(struct call *call, enum time_form form)
{
    const struct entry *entry = call_peek(call, call->argv[1]).entry;
    if (entry == NULL || !entry->has_deadline) {
        reply_integer(call->reply, entry == NULL ? -2 : -1);
        return;
    }
    int64_t ms = time_form_shown_ms(form, call->store, entry_deadline(entry));
    reply_integer(call->reply, time_form_is_seconds(form) ? ms / 1000 + (ms % 1000 >= 500) : ms);
}

static void cmd_expire(struct call *call)
{
    set_deadline(call, TIME_SECONDS);
}

static void cmd_pexpire(struct call *call)
{
    set_deadline(call, TIME_MILLISECONDS);
}

static void cmd_expireat(struct call *call)
{
    set_deadline(call, TIME_UNIX_SECONDS);
}

static void cmd_pexpireat(struct call *call)
{
    set_deadline(call, TIME_UNIX_MILLISECONDS);
}

static void cmd_ttl(struct call *call)
{
    show_deadline(call, TIME_SECONDS);
}

static void cmd_pttl(struct call *call)
{
    show_deadline(call, TIME_MILLISECONDS);
}

static void cmd_expiretime(struct call *call)
{
    show_deadline(call, TIME_UNIX_SECONDS);
}

static void cmd_pexpiretime(struct call *call)
{
    show_deadline(call, TIME_UNIX_MILLISECONDS);
}

static void cmd_persist(struct call *call)
{
    struct key_ref ref = call_find(call, call->argv[1]);
    bool removes = ref.entry != NULL && ref.entry->has_deadline;
    if (removes)
        key_set_deadline(&ref, NO_DEADLINE, EVENT_PERSIST);
    reply_integer(call->reply, removes);
}

// clang-format off
static const struct command rows[] = {
    {"expire", cmd_expire, -3, CMD_WRITE | CMD_FAST, ONE_KEY(KEY_WRITE),
     .syntax = "key seconds [NX|XX|GT|LT]", .summary = "Sets a key's time to live in seconds."},
    {"pexpire", cmd_pexpire, -3, CMD_WRITE | CMD_FAST, ONE_KEY(KEY_WRITE),
     .syntax = "key milliseconds [NX|XX|GT|LT]",
     .summary = "Sets a key's time to live in milliseconds."},
    {"expireat", cmd_expireat, -3, CMD_WRITE | CMD_FAST, ONE_KEY(KEY_WRITE),
     .syntax = "key unix-time-seconds [NX|XX|GT|LT]",
     .summary = "Sets a key's deadline in seconds."},
    {"pexpireat", cmd_pexpireat, -3, CMD_WRITE | CMD_FAST, ONE_KEY(KEY_WRITE),
     .syntax = "key unix-time-milliseconds [NX|XX|GT|LT]",
     .summary = "Sets a key's deadline in milliseconds."},
    {"persist", cmd_persist, 2, CMD_WRITE | CMD_FAST, ONE_KEY(KEY_WRITE),
     .syntax = "key", .summary = "Removes a key's deadline."},
    {"ttl", cmd_ttl, 2, CMD_READ | CMD_FAST, ONE_KEY(KEY_READ),
     .syntax = "key", .summary = "Returns a key's time to live in seconds."},
    {"pttl", cmd_pttl, 2, CMD_READ | CMD_FAST, ONE_KEY(KEY_READ),
     .syntax = "key", .summary = "Returns a key's time to live in milliseconds."},
    {"expiretime", cmd_expiretime, 2, CMD_READ | CMD_FAST, ONE_KEY(KEY_READ),
     .syntax = "key", .summary = "Returns a key's deadline in seconds."},
    {"pexpiretime", cmd_pexpiretime, 2, CMD_READ | CMD_FAST, ONE_KEY(KEY_READ),
     .syntax = "key", .summary = "Returns a key's deadline in milliseconds."},
    {0},
};
// clang-format on

const struct command_family deadline_commands = {&GROUP_KEYSPACE, rows};
