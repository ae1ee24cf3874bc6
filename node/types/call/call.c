#include "node/types/call/call.h"

#include "node/store/eviction/eviction.h"
#include "node/store/keyspace/date.h"
#include "node/store/keyspace/usage.h"
#include "proto/memory.h"
#include "proto/number.h"

#include <inttypes.h>
#include <math.h>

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
        if (is_use && !call->no_touch)
            usage_touch_and_report(call->store, call->database, ref.entry,
                                   (call->command->flags & CMD_WRITE) != 0);
    } else if (is_read) {
        call->store->stats.misses++;
        if (call->host->config->notify_keyspace_events != 0)
            call->host->announce_miss(call, key);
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

bool call_is_outside_cluster(struct call *call)
{
    if (!call_is_in_cluster(call))
        return true;
    struct buffer name = {0};
    command_append_upper_case(&name, slice_of(call->command->full_name));
    reply_errorf(call->reply, "ERR %.*s is not allowed in cluster mode", SLICE_FORMAT(name));
    buffer_free(&name);
    return false;
}

bool call_database(struct call *call, size_t position, unsigned *database)
{
    int64_t index;
    if (!call_integer_in(call, position, INT32_MIN, INT32_MAX, NULL, &index))
        return false;
    if (index < 0 || index >= (call_is_in_cluster(call) ? 1 : call->store->database_count))
        return call_fail(call, "ERR DB index is out of range");
    *database = (unsigned)index;
    return true;
}

static bool check_timeout(struct call *call, long double timeout_ms, int64_t *checked_ms)
{
    if (timeout_ms < 0)
        return call_fail(call, "ERR timeout is negative");
    if (timeout_ms > (long double)(INT64_MAX - date_now(call->store)))
        return call_fail(call, "ERR timeout is out of range");
    *checked_ms = (int64_t)timeout_ms;
    return true;
}

bool call_timeout_seconds(struct call *call, size_t position, int64_t *timeout_ms)
{
    long double seconds;
    if (!number_parse_long_double(call->argv[position], &seconds))
        return call_fail(call, "ERR timeout is not a float or out of range");
    return check_timeout(call, ceill(seconds * 1000), timeout_ms);
}

bool call_timeout_ms(struct call *call, size_t position, int64_t *timeout_ms)
{
    return call_integer_in(call, position, INT64_MIN, INT64_MAX,
                           "ERR timeout is not an integer or out of range", timeout_ms) &&
           check_timeout(call, (long double)*timeout_ms, timeout_ms);
}

void call_block(struct call *call, struct block block)
{
    if (!call_may_wait(call)) {
        free(block.argv);
        reply_null_array(call->reply);
        return;
    }
    call->outcome = OUTCOME_BLOCK;
    call->host->result.block = block;
}

bool call_takes_at_most(struct call *call, size_t argc)
{
    return call->argc <= argc || call_fail_subcommand(call);
}

bool call_fits_maxmemory(struct call *call, size_t value_bytes)
{
    /* Some of the limit goes on rounding, the table and the policy's records. */
    size_t limit_bytes = call->host->config->maxmemory.bytes;
    if (limit_bytes == 0 || value_bytes <= SHORT_VALUE_BYTES ||
        value_bytes + value_bytes / 8 <= limit_bytes)
        return true;
    reply_errorf(call->reply, "OOM a value of %zu bytes cannot fit in a 'maxmemory' of %zu bytes.",
                 value_bytes, limit_bytes);
    return false;
}

bool call_allows_growth(struct call *call, size_t old_len, size_t new_len)
{
    const struct config *config = call->host->config;
    size_t allowed_bytes = config->maxmemory.bytes;
    /* A transaction or script is never left half done. */
    if (new_len < old_len + LARGE_WRITE_BYTES || allowed_bytes == 0 ||
        call->origin != ORIGIN_CLIENT || reclaimer_pending(call->store->reclaimer) > 0)
        return true;
    const struct evictor evictor = {.store = call->store, .policy = config->maxmemory_policy};
    size_t wanted_bytes = eviction_counted_bytes(call->store) + new_len - old_len;
    /* Under other policies the limit alone tells, or nothing is evicted. */
    return !eviction_takes_timed_keys_only(evictor.policy) || wanted_bytes <= allowed_bytes ||
           eviction_can_free(&evictor, wanted_bytes - allowed_bytes) || call_fail(call, ERR_OOM);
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
