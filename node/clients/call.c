#include "node/clients/call.h"

#include "node/clients/notify.h"
#include "node/store/keyspace/usage.h"
#include "proto/number.h"

#include <inttypes.h>

enum {
    SHORT_VALUE_BYTES = 1024
};

/* Inlined, so that the ref is built in place: a copy of fields just stored stalls the processor. */
static inline __attribute__((always_inline)) struct key_ref look_up(struct call *call,
                                                                    struct slice key, bool is_use)
{
    struct key_ref ref = key_find(call->store, call->database, key);
    bool is_read = (call->command->flags & (CMD_WRITE | CMD_FETCHES)) != CMD_WRITE;
    if (ref.entry != NULL) {
        call->store->stats.hits += is_read;
        if (is_use && !call->client->no_touch)
            usage_touch_and_report(call->store, call->database, ref.entry);
    } else if (is_read) {
        call->store->stats.misses++;
        notify_event(call->hub, EVENT_KEYMISS, call->database, key);
    }
    return ref;
}

struct key_ref call_peek(struct call *call, struct slice key)
{
    return look_up(call, key, false);
}

struct key_ref call_find(struct call *call, struct slice key)
{
    return look_up(call, key, true);
}

bool call_find_typed(struct call *call, struct slice key, enum value_type type, struct key_ref *ref)
{
    *ref = look_up(call, key, true);
    return ref->entry == NULL || ref->entry->type == type || call_fail(call, ERR_WRONG_TYPE);
}

bool call_find_or_create(struct call *call, struct slice key, enum value_type type,
                         struct key_ref *ref)
{
    if (!call_find_typed(call, key, type, ref))
        return false;
    if (ref->entry == NULL)
        key_create(ref, type, NO_DEADLINE);
    return true;
}

bool call_integer(struct call *call, size_t position, int64_t *value)
{
    return number_parse_integer(call->argv[position], value) || call_fail(call, ERR_NOT_INTEGER);
}

bool call_integer_in(struct call *call, size_t position, int64_t min, int64_t max,
                     const char *error, int64_t *value)
{
    if (!number_parse_integer(call->argv[position], value))
        return call_fail(call, error != NULL ? error : ERR_NOT_INTEGER);
    if (*value >= min && *value <= max)
        return true;
    if (error != NULL)
        return call_fail(call, error);
    reply_errorf(call->reply,
                 "ERR value is out of range, value must between %" PRId64 " and %" PRId64, min,
                 max);
    return false;
}

bool call_double(struct call *call, size_t position, double *value)
{
    return number_parse_double(call->argv[position], value) || call_fail(call, ERR_NOT_FLOAT);
}

bool call_database(struct call *call, size_t position, unsigned *database)
{
    int64_t index;
    if (!call_integer_in(call, position, INT32_MIN, INT32_MAX, NULL, &index))
        return false;
    if (index < 0 || index >= call->store->database_count)
        return call_fail(call, "ERR DB index is out of range");
    *database = (unsigned)index;
    return true;
}

bool call_takes_at_most(struct call *call, size_t argc)
{
    return call->argc <= argc || call_fail_subcommand(call);
}

bool call_fits_maxmemory(struct call *call, size_t value_bytes)
{
    /* Some of the limit goes on rounding, the table and the policy's records. */
    size_t limit_bytes = call->hub->config->maxmemory.bytes;
    if (limit_bytes == 0 || value_bytes <= SHORT_VALUE_BYTES ||
        value_bytes + value_bytes / 8 <= limit_bytes)
        return true;
    reply_errorf(call->reply, "OOM a value of %zu bytes cannot fit in a 'maxmemory' of %zu bytes.",
                 value_bytes, limit_bytes);
    return false;
}

bool call_fail(struct call *call, const char *error)
{
    reply_error(call->reply, error);
    return false;
}

bool call_fail_arity(struct call *call)
{
    reply_errorf(call->reply, "ERR wrong number of arguments for '%s' command",
                 call->command->full_name);
    return false;
}

bool call_fail_subcommand(struct call *call)
{
    struct buffer parent = {0};
    command_append_upper_case(&parent, call->argv[0]);
    reply_errorf(call->reply,
                 "ERR unknown subcommand or wrong number of arguments for '%.*s'. Try %.*s HELP.",
                 SLICE_FORMAT(call->argv[1]), SLICE_FORMAT(parent));
    buffer_free(&parent);
    return false;
}
