/* Setting, reading and removing the deadlines of hash fields. */
#include "node/types/hash/commands.h"
#include "node/types/hash/field_arguments.h"
#include "node/types/members/commands/collection.h"

#include <sys/param.h>

/* What these commands reply for a field. */
enum outcome {
    FIELD_ABSENT = -2,
    FIELD_UNTIMED = -1,
    FIELD_REFUSED = 0,
    FIELD_CHANGED = 1,
    FIELD_DELETED = 2,
};

enum condition {
    IF_UNTIMED,
    IF_TIMED,
    IF_LATER,
    IF_EARLIER,
    ALWAYS,
};

static enum condition condition_named(struct slice word)
{
    static const char *const names[ALWAYS] = {"nx", "xx", "gt", "lt"};
    enum condition condition = 0;
    while (condition < ALWAYS && !slice_is(word, names[condition]))
        condition++;
    return condition;
}

static bool holds(enum condition condition, int64_t old_ms, int64_t new_ms)
{
    switch (condition) {
    case IF_UNTIMED:
        return old_ms == NO_DEADLINE;
    case IF_TIMED:
        return old_ms != NO_DEADLINE;
    case IF_LATER:
        return new_ms > old_ms;
    case IF_EARLIER:
        return new_ms < old_ms;
    default:
        return true;
    }
}

static void set_deadlines(struct call *call, enum time_form form)
{
    struct edit edit = {0};
    int64_t deadline_ms;
    struct field_list fields;
    enum condition condition = condition_named(call->argv[3]);
    if (!call_find_typed(call, call->argv[1], TYPE_HASH, &edit.ref) ||
        !fields_parse_deadline(call, 2, form, &deadline_ms) ||
        !fields_parse(call, condition == ALWAYS ? 3 : 4,
                      "ERR Parameter `numFields` should be greater than 0", &fields))
        return;
    bool deletes = deadline_ms <= key_hiding_time(call->store);
    edit.event = deletes ? EVENT_HDEL : EVENT_HEXPIRE;
    reply_array(call->reply, fields.count);
    for (size_t i = 0; i < fields.count; i++) {
        struct member field;
        if (!members_get(&edit.ref, fields.names[i], &field)) {
            reply_integer(call->reply, FIELD_ABSENT);
        } else if (!holds(condition, field.deadline_ms, deadline_ms)) {
            reply_integer(call->reply, FIELD_REFUSED);
        } else {
            field.deadline_ms = deadline_ms;
            (deletes ? edit_remove : edit_put)(&edit, &field, i + 1 == fields.count);
            reply_integer(call->reply, deletes ? FIELD_DELETED : FIELD_CHANGED);
        }
    }
    edit_end(&edit);
}

static void cmd_hexpire(struct call *call)
{
    set_deadlines(call, TIME_SECONDS);
}

static void cmd_hpexpire(struct call *call)
{
    set_deadlines(call, TIME_MILLISECONDS);
}

static void cmd_hexpireat(struct call *call)
{
    set_deadlines(call, TIME_UNIX_SECONDS);
}

static void cmd_hpexpireat(struct call *call)
{
    set_deadlines(call, TIME_UNIX_MILLISECONDS);
}

/* Replies for a field that has no deadline to show or remove, and is then false. */
static bool find_timed(struct call *call, const struct key_ref *ref, struct slice name,
                       struct member *field)
{
    bool exists = members_get(ref, name, field);
    if (exists && field->deadline_ms != NO_DEADLINE)
        return true;
    reply_integer(call->reply, exists ? FIELD_UNTIMED : FIELD_ABSENT);
    return false;
}

static void show_deadlines(struct call *call, enum time_form form)
{
    struct key_ref ref;
    struct field_list fields;
    if (!call_find_typed(call, call->argv[1], TYPE_HASH, &ref) ||
        !fields_parse(call, 2, ERR_FIELD_COUNT, &fields))
        return;
    int64_t unit_ms = time_form_is_seconds(form) ? 1000 : 1;
    reply_array(call->reply, fields.count);
    for (size_t i = 0; i < fields.count; i++) {
        struct member field;
        if (find_timed(call, &ref, fields.names[i], &field))
            reply_integer(
                call->reply,
                howmany(time_form_shown_ms(form, call->store, field.deadline_ms), unit_ms));
    }
}

static void cmd_httl(struct call *call)
{
    show_deadlines(call, TIME_SECONDS);
}

static void cmd_hpttl(struct call *call)
{
    show_deadlines(call, TIME_MILLISECONDS);
}

static void cmd_hexpiretime(struct call *call)
{
    show_deadlines(call, TIME_UNIX_SECONDS);
}

static void cmd_hpexpiretime(struct call *call)
{
    show_deadlines(call, TIME_UNIX_MILLISECONDS);
}

static void cmd_hpersist(struct call *call)
{
    struct edit edit = {.event = EVENT_HPERSIST};
    struct field_list fields;
    if (!call_find_typed(call, call->argv[1], TYPE_HASH, &edit.ref) ||
        !fields_parse(call, 2, ERR_FIELD_COUNT, &fields))
        return;
    reply_array(call->reply, fields.count);
    for (size_t i = 0; i < fields.count; i++) {
        struct member field;
        if (find_timed(call, &edit.ref, fields.names[i], &field)) {
            field.deadline_ms = NO_DEADLINE;
            edit_put(&edit, &field, i + 1 == fields.count);
            reply_integer(call->reply, FIELD_CHANGED);
        }
    }
    edit_end(&edit);
}

#define FIELDS "FIELDS numfields field [field ...]"
#define SETS_DEADLINES(time)                                                            \
    -6, CMD_WRITE | CMD_FAST, ONE_KEY(KEY_WRITE), "key " time " [NX|XX|GT|LT] " FIELDS, \
        .member_at = 5
#define SHOWS_DEADLINES -5, CMD_READ | CMD_FAST, ONE_KEY(KEY_READ), "key " FIELDS, .member_at = 4

static const struct command rows[] = {
    {"hexpire", cmd_hexpire, SETS_DEADLINES("seconds"),
     .summary = "Gives fields a lifetime in seconds."},
    {"hpexpire", cmd_hpexpire, SETS_DEADLINES("milliseconds"),
     .summary = "Gives fields a lifetime in milliseconds."},
    {"hexpireat", cmd_hexpireat, SETS_DEADLINES("unix-time-seconds"),
     .summary = "Gives fields a deadline in Unix seconds."},
    {"hpexpireat", cmd_hpexpireat, SETS_DEADLINES("unix-time-milliseconds"),
     .summary = "Gives fields a deadline in Unix milliseconds."},
    {"httl", cmd_httl, SHOWS_DEADLINES, .summary = "Returns the seconds that fields have left."},
    {"hpttl", cmd_hpttl, SHOWS_DEADLINES,
     .summary = "Returns the milliseconds that fields have left."},
    {"hexpiretime", cmd_hexpiretime, SHOWS_DEADLINES,
     .summary = "Returns the deadlines of fields in Unix seconds."},
    {"hpexpiretime", cmd_hpexpiretime, SHOWS_DEADLINES,
     .summary = "Returns the deadlines of fields in Unix milliseconds."},
    {"hpersist", cmd_hpersist, -5, CMD_WRITE | CMD_FAST, ONE_KEY(KEY_WRITE), "key " FIELDS,
     .summary = "Removes the deadlines of fields.", .member_at = 4},
    {0},
};

const struct command_family hash_deadline_commands = {&GROUP_HASH, rows};
