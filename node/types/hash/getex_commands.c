/* Redis 8's commands that read or write fields and change their deadlines in one step. */
#include "node/types/hash/commands.h"
#include "node/types/hash/field_arguments.h"
#include "node/types/hash/hash.h"
#include "node/types/members/commands/collection.h"

enum presence {
    PRESENCE_ANY,
    PRESENCE_NONE,
    PRESENCE_ALL
};

struct exchange {
    bool sets; /* each field has a value after it */
    struct field_list fields;
    bool has_time_option;
    int64_t deadline_ms;    /* NO_DEADLINE also for PERSIST and KEEPTTL */
    enum presence presence; /* of the fields */
    enum presence key_presence;
};

/* The parsers of options move *at past what they read. */

static bool parse_presence(struct call *call, size_t *at, struct exchange *exchange)
{
    if (exchange->presence != PRESENCE_ANY)
        return call_fail(call, "ERR Only one of FXX or FNX arguments can be specified");
    exchange->presence = slice_is(call->argv[(*at)++], "fnx") ? PRESENCE_NONE : PRESENCE_ALL;
    return true;
}

static bool parse_key_presence(struct call *call, size_t *at, struct exchange *exchange)
{
    enum presence before = exchange->key_presence;
    exchange->key_presence = slice_is(call->argv[(*at)++], "nx") ? PRESENCE_NONE : PRESENCE_ALL;
    return before == PRESENCE_ANY || before == exchange->key_presence ||
           call_fail(call, ERR_SYNTAX);
}

static bool parse_time_option(struct call *call, size_t *at, struct exchange *exchange)
{
    struct slice word = call->argv[(*at)++];
    const char *untimed = exchange->sets ? "KEEPTTL" : "PERSIST";
    enum time_form form = time_form_of(word);
    bool has_time = form != TIME_FORM_COUNT;
    if (!has_time && !slice_is(word, untimed))
        return fields_refuse_option(call, word);
    /* Valkey lets an option be repeated, and passes the repeats on. */
    if (exchange->has_time_option && !call->is_replayed) {
        reply_errorf(call->reply,
                     "ERR Only one of EX, PX, EXAT, PXAT or %s arguments can be specified",
                     untimed);
        return false;
    }
    exchange->has_time_option = true;
    if (!has_time)
        return true;
    if (*at == call->argc)
        return call_fail(call, "ERR missing expire time");
    return fields_parse_deadline(call, (*at)++, form, &exchange->deadline_ms);
}

static bool parse_exchange(struct call *call, bool sets, struct exchange *exchange)
{
    *exchange = (struct exchange){.sets = sets, .deadline_ms = NO_DEADLINE};
    for (size_t at = 2; at < call->argc;) {
        struct slice word = call->argv[at];
        bool is_valid;
        if (slice_is(word, "fields"))
            is_valid = fields_parse_among_options(
                call, &at, sets ? 2 : 1, "ERR invalid number of fields", &exchange->fields);
        else if (sets && (slice_is(word, "fnx") || slice_is(word, "fxx")))
            is_valid = parse_presence(call, &at, exchange);
        else if (sets && (slice_is(word, "nx") || slice_is(word, "xx")))
            is_valid = parse_key_presence(call, &at, exchange);
        else
            is_valid = parse_time_option(call, &at, exchange);
        if (!is_valid)
            return false;
    }
    return exchange->fields.count > 0 || call_fail(call, ERR_NO_FIELDS);
}

/* Replies each value, then does to its field what the edit's event says. */
static void get_and_change(struct call *call, struct edit *edit, struct field_list fields,
                           int64_t deadline_ms)
{
    reply_array(call->reply, fields.count);
    for (size_t i = 0; i < fields.count; i++) {
        struct member field;
        if (!members_get(&edit->ref, fields.names[i], &field)) {
            reply_null(call->reply);
            continue;
        }
        reply_bulk(call->reply, field.value);
        if (edit->event == EVENT_HDEL) {
            edit_remove(edit, &field, i + 1 == fields.count);
        } else if (edit->event == EVENT_HEXPIRE ||
                   (edit->event == EVENT_HPERSIST && field.deadline_ms != NO_DEADLINE)) {
            field.deadline_ms = deadline_ms;
            edit_put(edit, &field, i + 1 == fields.count);
        }
    }
    edit_end(edit);
}

static void cmd_hgetdel(struct call *call)
{
    struct edit edit = {.event = EVENT_HDEL};
    struct field_list fields;
    if (call_find_typed(call, call->argv[1], TYPE_HASH, &edit.ref) &&
        fields_parse(call, 2, &fields))
        get_and_change(call, &edit, fields, NO_DEADLINE);
}

static void cmd_hgetex(struct call *call)
{
    struct edit edit = {.event = EVENT_NONE};
    struct exchange exchange;
    if (!call_find_typed(call, call->argv[1], TYPE_HASH, &edit.ref) ||
        !parse_exchange(call, false, &exchange))
        return;
    if (exchange.deadline_ms != NO_DEADLINE)
        edit.event =
            exchange.deadline_ms <= key_hiding_time(call->store) ? EVENT_HDEL : EVENT_HEXPIRE;
    else if (exchange.has_time_option)
        edit.event = EVENT_HPERSIST;
    get_and_change(call, &edit, exchange.fields, exchange.deadline_ms);
}

static bool has_presence(const struct key_ref *ref, const struct exchange *exchange)
{
    if (exchange->key_presence == (ref->entry != NULL ? PRESENCE_NONE : PRESENCE_ALL))
        return false;
    for (size_t i = 0; exchange->presence != PRESENCE_ANY && i < exchange->fields.count; i++) {
        struct member field;
        if (members_get(ref, exchange->fields.names[2 * i], &field) !=
            (exchange->presence == PRESENCE_ALL))
            return false;
    }
    return true;
}

static void cmd_hsetex(struct call *call)
{
    struct edit edit = {.event = EVENT_HSET};
    struct exchange exchange;
    if (!parse_exchange(call, true, &exchange) ||
        !call_find_typed(call, call->argv[1], TYPE_HASH, &edit.ref))
        return;
    bool proceeds = has_presence(&edit.ref, &exchange);
    reply_integer(call->reply, proceeds);
    if (!proceeds)
        return;
    if (edit.ref.entry == NULL)
        key_create(&edit.ref, TYPE_HASH, NO_DEADLINE);

    bool is_timed = exchange.deadline_ms != NO_DEADLINE;
    bool deletes = exchange.deadline_ms <= key_hiding_time(call->store);
    for (size_t i = 0; i < exchange.fields.count; i++) {
        struct member field;
        bool exists = hash_claim(&edit.ref, exchange.fields.names[2 * i], &field);
        field.value = exchange.fields.names[2 * i + 1];
        if (is_timed || !exchange.has_time_option)
            field.deadline_ms = exchange.deadline_ms;
        if (!deletes)
            edit_put(&edit, &field, i + 1 == exchange.fields.count);
        else if (exists)
            members_remove(&edit.ref, &field);
    }
    if (deletes)
        key_announce(&edit.ref, EVENT_HSET);
    if (is_timed)
        key_changed(&edit.ref, deletes ? EVENT_HDEL : EVENT_HEXPIRE);
}

static const struct command rows[] = {
    {"hgetdel", cmd_hgetdel, -5, CMD_WRITE | CMD_FAST, ONE_KEY(KEY_TAKE),
     "key FIELDS numfields field [field ...]",
     .summary = "Returns the values of fields, and removes them.", .member_at = 4},
    {"hgetex", cmd_hgetex, -5, CMD_WRITE | CMD_FAST, ONE_KEY(KEY_READ_WRITE),
     "key [" TIME_FORM_SYNTAX "|PERSIST] FIELDS numfields field [field ...]",
     .summary = "Returns the values of fields, and changes their deadlines.", .member_at = 6},
    {"hsetex", cmd_hsetex, -6, CMD_WRITE | CMD_GROWS | CMD_FAST, ONE_KEY(KEY_WRITE),
     "key [NX|XX] [FNX|FXX] [" TIME_FORM_SYNTAX
     "|KEEPTTL] FIELDS numfields field value [field value ...]",
     .summary = "Sets fields together with their deadlines.", .member_at = 6},
    {0},
};

const struct command_family hash_getex_commands = {&GROUP_HASH, rows};
