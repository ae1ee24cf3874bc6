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
    IF_UNTIMED = 1,
    IF_TIMED = 2,
    IF_LATER = 4,
    IF_EARLIER = 8,
};

static unsigned condition_named(struct slice word)
{
    return slice_is(word, "nx")   ? IF_UNTIMED
           : slice_is(word, "xx") ? IF_TIMED
           : slice_is(word, "gt") ? IF_LATER
           : slice_is(word, "lt") ? IF_EARLIER
                                  : 0;
}

/* Redis takes one condition. Valkey also takes XX with GT or LT. */
static bool go_together(unsigned conditions)
{
    return __builtin_popcount(conditions) <= 1 || conditions == (IF_TIMED | IF_LATER) ||
           conditions == (IF_TIMED | IF_EARLIER);
}

static bool all_hold(unsigned conditions, int64_t old_ms, int64_t new_ms)
{
    unsigned holding = (old_ms == NO_DEADLINE ? IF_UNTIMED : IF_TIMED) |
                       (new_ms > old_ms ? IF_LATER : 0) | (new_ms < old_ms ? IF_EARLIER : 0);
    return (conditions & ~holding) == 0;
}

static bool parse_options(struct call *call, unsigned *conditions, struct field_list *fields)
{
    for (size_t at = 3; at < call->argc;) {
        if (slice_is(call->argv[at], "fields")) {
            if (fields->count == 0 && at + 2 >= call->argc)
                return call_fail(call,
                                 "ERR FIELDS requires at least numfields and one field argument");
            if (!fields_parse_among_options(
                    call, &at, 1, "ERR Parameter `numFields` should be greater than 0", fields))
                return false;
            continue;
        }
        unsigned condition = condition_named(call->argv[at]);
        if (condition == 0)
            return fields_refuse_option(call, call->argv[at]);
        *conditions |= condition;
        at++;
    }
    return (fields->count > 0 || call_fail(call, ERR_NO_FIELDS)) &&
           (go_together(*conditions) || call_fail(call, "ERR Multiple condition flags specified"));
}

static bool get_field(const struct key_ref *ref, struct field_list fields, size_t index,
                      struct member *field)
{
    if (index % MEMBERS_PREFETCH_MAX == 0 && index + 1 < fields.count && ref->entry != NULL)
        members_prefetch(ref->entry, fields.names + index, fields.count - index, 1);
    return members_get(ref, fields.names[index], field);
}

static void set_deadlines(struct call *call, enum time_form form)
{
    struct edit edit = {0};
    int64_t deadline_ms;
    struct field_list fields = {0};
    unsigned conditions = 0;
    if (!call_find_typed(call, call->argv[1], TYPE_HASH, &edit.ref) ||
        !fields_parse_deadline(call, 2, form, &deadline_ms) ||
        !parse_options(call, &conditions, &fields))
        return;
    bool deletes = deadline_ms <= key_hiding_time(call->store);
    edit.event = deletes ? EVENT_HDEL : EVENT_HEXPIRE;
    reply_array(call->reply, fields.count);
    for (size_t i = 0; i < fields.count; i++) {
        struct member field;
        if (!get_field(&edit.ref, fields, i, &field)) {
            reply_integer(call->reply, FIELD_ABSENT);
        } else if (!all_hold(conditions, field.deadline_ms, deadline_ms)) {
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
static bool find_timed(struct call *call, const struct key_ref *ref, struct field_list fields,
                       size_t index, struct member *field)
{
    bool exists = get_field(ref, fields, index, field);
    if (exists && field->deadline_ms != NO_DEADLINE)
        return true;
    reply_integer(call->reply, exists ? FIELD_UNTIMED : FIELD_ABSENT);
    return false;
}

static void show_deadlines(struct call *call, enum time_form form)
{
    struct key_ref ref;
    struct field_list fields;
    if (!call_find_typed(call, call->argv[1], TYPE_HASH, &ref) || !fields_parse(call, 2, &fields))
        return;
    uint64_t unit_ms = time_form_is_seconds(form) ? 1000 : 1;
    reply_array(call->reply, fields.count);
    for (size_t i = 0; i < fields.count; i++) {
        struct member field;
        if (find_timed(call, &ref, fields, i, &field))
            reply_integer(call->reply, (int64_t)howmany((uint64_t)time_form_shown_ms(
                                                            form, call->store, field.deadline_ms),
                                                        unit_ms));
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
        !fields_parse(call, 2, &fields))
        return;
    reply_array(call->reply, fields.count);
    for (size_t i = 0; i < fields.count; i++) {
        struct member field;
        if (find_timed(call, &edit.ref, fields, i, &field)) {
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
