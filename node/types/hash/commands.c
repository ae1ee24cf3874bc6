/* Hash commands. Those that take FIELDS are in deadline_commands.c and getex_commands.c. */
#include "node/types/hash/commands.h"
#include "node/types/hash/hash.h"
#include "node/types/members/commands/collection.h"

#include <math.h>

/* False if it has replied with an error. */
static inline bool set_fields(struct call *call, int64_t *added)
{
    if (call->argc % 2 != 0)
        return call_fail_arity(call);
    struct edit edit = {.event = EVENT_HSET};
    if (!call_find_or_create(call, call->argv[1], TYPE_HASH, &edit.ref))
        return false;
    for (size_t i = 2; i < call->argc; i += 2) {
        struct member field;
        collection_look_ahead(call, &edit.ref, 2, i, 2);
        *added += !hash_claim(&edit.ref, call->argv[i], &field);
        field.value = call->argv[i + 1];
        field.deadline_ms = NO_DEADLINE;
        edit_put(&edit, &field, i + 2 == call->argc);
    }
    return true;
}

static void cmd_hset(struct call *call)
{
    int64_t added = 0;
    if (set_fields(call, &added))
        reply_integer(call->reply, added);
}

static void cmd_hmset(struct call *call)
{
    int64_t added = 0;
    if (set_fields(call, &added))
        reply_ok(call->reply);
}

/* Argument 2, about to be written. The hash is made if need be. */
static bool claim_field(struct call *call, struct key_ref *ref, struct member *field)
{
    if (!call_find_or_create(call, call->argv[1], TYPE_HASH, ref))
        return false;
    hash_claim(ref, call->argv[2], field);
    return true;
}

static bool field_is_absent(struct call *call)
{
    struct key_ref ref = key_find(call->store, call->database, call->argv[1]);
    struct member field;
    return !members_get(&ref, call->argv[2], &field);
}

static void cmd_hsetnx(struct call *call)
{
    struct key_ref ref;
    struct member field;
    if (!claim_field(call, &ref, &field))
        return;
    reply_integer(call->reply, !field.is_stored);
    if (!field.is_stored) {
        field.value = call->argv[3];
        members_put_announcing(&ref, &field, EVENT_HSET);
    }
}

static void cmd_hincrby(struct call *call)
{
    int64_t increment;
    struct key_ref ref;
    struct member field;
    if (!call_integer(call, 3, &increment) || !claim_field(call, &ref, &field))
        return;
    int64_t value = 0;
    if (field.is_stored && !number_parse_integer(field.value, &value)) {
        call_fail(call, "ERR hash value is not an integer");
    } else if (__builtin_add_overflow(value, increment, &value)) {
        call_fail(call, ERR_OVERFLOW);
    } else {
        field.value = number_format_integer(field.value_room, value);
        members_put_announcing(&ref, &field, EVENT_HINCRBY);
        reply_integer(call->reply, value);
    }
}

static bool parse_finite_increment(struct call *call, long double *increment)
{
    if (!number_parse_long_double(call->argv[3], increment))
        return call_fail(call, ERR_NOT_FLOAT);
    return isfinite(*increment) || call_fail(call, "ERR value is NaN or Infinity");
}

static void cmd_hincrbyfloat(struct call *call)
{
    long double increment;
    struct key_ref ref;
    struct member field;
    if (!parse_finite_increment(call, &increment) || !claim_field(call, &ref, &field))
        return;
    long double value = 0;
    if (field.is_stored && !number_parse_long_double(field.value, &value)) {
        call_fail(call, "ERR hash value is not a float");
    } else if (!isfinite(value + increment)) {
        call_fail(call, ERR_NOT_FINITE);
    } else {
        char room[NUMBER_LONG_TEXT_MAX];
        field.value = number_format_long_double(room, value + increment);
        reply_bulk(call->reply, field.value);
        members_put_announcing(&ref, &field, EVENT_HINCRBYFLOAT);
    }
}

static inline void reply_value(struct call *call, const struct key_ref *ref, size_t position)
{
    struct member field;
    if (members_get(ref, call->argv[position], &field))
        reply_bulk(call->reply, field.value);
    else
        reply_null(call->reply);
}

static void cmd_hget(struct call *call)
{
    struct key_ref ref;
    if (call_find_typed(call, call->argv[1], TYPE_HASH, &ref))
        reply_value(call, &ref, 2);
}

static void cmd_hmget(struct call *call)
{
    struct key_ref ref;
    if (!call_find_typed(call, call->argv[1], TYPE_HASH, &ref))
        return;
    reply_array(call->reply, call->argc - 2);
    for (size_t i = 2; i < call->argc; i++) {
        collection_look_ahead(call, &ref, 2, i, 1);
        reply_value(call, &ref, i);
    }
}

static void cmd_hexists(struct call *call)
{
    struct key_ref ref;
    struct member field;
    if (call_find_typed(call, call->argv[1], TYPE_HASH, &ref))
        reply_integer(call->reply, members_get(&ref, call->argv[2], &field));
}

static void cmd_hstrlen(struct call *call)
{
    struct key_ref ref;
    struct member field;
    if (call_find_typed(call, call->argv[1], TYPE_HASH, &ref))
        reply_integer(call->reply,
                      members_get(&ref, call->argv[2], &field) ? (int64_t)field.value.len : 0);
}

static void list_fields(struct call *call, enum aggregate kind, member_fn *list)
{
    struct key_ref ref;
    if (call_find_typed(call, call->argv[1], TYPE_HASH, &ref))
        collection_reply_all(call, &ref, kind, list);
}

static void cmd_hgetall(struct call *call)
{
    list_fields(call, AGGREGATE_MAP, list_name_and_value);
}

static void cmd_hkeys(struct call *call)
{
    list_fields(call, AGGREGATE_ARRAY, list_name);
}

static void cmd_hvals(struct call *call)
{
    list_fields(call, AGGREGATE_ARRAY, list_value);
}

static void cmd_hlen(struct call *call)
{
    collection_count(call, TYPE_HASH);
}

static void cmd_hdel(struct call *call)
{
    collection_remove(call, TYPE_HASH, EVENT_HDEL);
}

static void cmd_hrandfield(struct call *call)
{
    collection_draw(call, TYPE_HASH, "withvalues");
}

static void cmd_hscan(struct call *call)
{
    collection_scan(call, TYPE_HASH);
}

static const struct command rows[] = {
    {"hset", cmd_hset, -4, CMD_WRITE | CMD_GROWS | CMD_FAST, ONE_KEY(KEY_WRITE),
     "key field value [field value ...]", .summary = "Sets fields of a hash."},
    {"hmset", cmd_hmset, -4, CMD_WRITE | CMD_GROWS | CMD_FAST, ONE_KEY(KEY_WRITE),
     "key field value [field value ...]", .summary = "Sets fields of a hash, and replies OK."},
    {"hsetnx", cmd_hsetnx, 4, CMD_WRITE | CMD_GROWS | CMD_FAST, ONE_KEY(KEY_INSERT),
     "key field value", .summary = "Sets a field unless it exists.",
     .would_store = field_is_absent},
    {"hincrby", cmd_hincrby, 4, CMD_WRITE | CMD_GROWS | CMD_FAST, ONE_KEY(KEY_READ_WRITE),
     "key field increment", .summary = "Adds an integer to a field."},
    {"hincrbyfloat", cmd_hincrbyfloat, 4, CMD_WRITE | CMD_GROWS | CMD_FAST, ONE_KEY(KEY_READ_WRITE),
     "key field increment", .summary = "Adds a number to a field."},
    {"hdel", cmd_hdel, -3, CMD_WRITE | CMD_FAST, ONE_KEY(KEY_DELETE), "key field [field ...]",
     .summary = "Removes fields from a hash."},
    {"hget", cmd_hget, 3, CMD_READ | CMD_FAST, ONE_KEY(KEY_READ), "key field",
     .summary = "Returns the value of a field."},
    {"hmget", cmd_hmget, -3, CMD_READ | CMD_FAST, ONE_KEY(KEY_READ), "key field [field ...]",
     .summary = "Returns the values of several fields."},
    {"hexists", cmd_hexists, 3, CMD_READ | CMD_FAST, ONE_KEY(KEY_PEEK), "key field",
     .summary = "Tells whether a field exists."},
    {"hstrlen", cmd_hstrlen, 3, CMD_READ | CMD_FAST, ONE_KEY(KEY_PEEK), "key field",
     .summary = "Returns the length of a field's value."},
    {"hlen", cmd_hlen, 2, CMD_READ | CMD_FAST, ONE_KEY(KEY_PEEK), "key",
     .summary = "Counts the fields of a hash."},
    {"hgetall", cmd_hgetall, 2, CMD_READ | CMD_BRIEF, ONE_KEY(KEY_READ), "key",
     .summary = "Returns all fields of a hash, with their values."},
    {"hkeys", cmd_hkeys, 2, CMD_READ | CMD_BRIEF, ONE_KEY(KEY_READ), "key",
     .summary = "Returns the names of all fields."},
    {"hvals", cmd_hvals, 2, CMD_READ | CMD_BRIEF, ONE_KEY(KEY_READ), "key",
     .summary = "Returns the values of all fields."},
    {"hrandfield", cmd_hrandfield, -2, CMD_READ | CMD_BRIEF, ONE_KEY(KEY_READ),
     "key [count [WITHVALUES]]", .summary = "Returns fields chosen by chance."},
    {"hscan", cmd_hscan, -3, CMD_READ, ONE_KEY(KEY_READ),
     "key cursor [MATCH pattern] [COUNT count] [NOVALUES]",
     .summary = "Returns the next page of a hash's fields."},
    {0},
};

const struct command_family hash_commands = {&GROUP_HASH, rows};
