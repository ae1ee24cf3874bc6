/* DUMP and RESTORE: one value, in Redis's format. */
#include "node/store/keyspace/date.h"
#include "node/store/keyspace/usage.h"
#include "node/types/call/call.h"
#include "node/types/generic/commands.h"
#include "node/types/rdb/build.h"
#include "node/types/rdb/dump.h"

enum {
    NOT_GIVEN = -1,
    FREQUENCY_MAX = 255,
};

static void run_dump(struct call *call)
{
    const struct entry *entry = call_find(call, call->argv[1]).entry;
    if (entry == NULL) {
        reply_null(call->reply);
        return;
    }
    size_t mark = call->reply->bytes.len;
    rdb_dump_payload(&call->reply->bytes, call->store, entry, key_hiding_time(call->store));
    reply_bulk_at(call->reply, mark);
}

struct restore_options {
    bool replaces;
    bool is_absolute;
    int64_t idle_seconds;
    int64_t frequency;
};

static bool read_count(struct call *call, size_t position, int64_t max, const char *error,
                       int64_t *value)
{
    return call_integer(call, position, value) &&
           ((*value >= 0 && *value <= max) || call_fail(call, error));
}

static bool read_options(struct call *call, struct restore_options *options)
{
    for (size_t i = 4; i < call->argc; i++) {
        struct slice word = call->argv[i];
        bool has_value = i + 1 < call->argc;
        bool is_good = true;
        if (slice_is(word, "replace"))
            options->replaces = true;
        else if (slice_is(word, "absttl"))
            options->is_absolute = true;
        else if (slice_is(word, "idletime") && has_value && options->frequency == NOT_GIVEN)
            is_good = read_count(call, ++i, INT64_MAX, "ERR Invalid IDLETIME value, must be >= 0",
                                 &options->idle_seconds);
        else if (slice_is(word, "freq") && has_value && options->idle_seconds == NOT_GIVEN)
            is_good =
                read_count(call, ++i, FREQUENCY_MAX,
                           "ERR Invalid FREQ value, must be >= 0 and <= 255", &options->frequency);
        else
            is_good = call_fail(call, ERR_SYNTAX);
        if (!is_good)
            return false;
    }
    return true;
}

static bool read_deadline(struct call *call, bool is_absolute, int64_t *deadline_ms)
{
    if (!read_count(call, 2, INT64_MAX, "ERR Invalid TTL value, must be >= 0", deadline_ms))
        return false;
    if (*deadline_ms == 0)
        *deadline_ms = NO_DEADLINE;
    else if (!is_absolute &&
             __builtin_add_overflow(*deadline_ms, date_now(call->store), deadline_ms))
        return call_fail(call, "ERR invalid expire time in 'restore' command");
    *deadline_ms = date_to_deadline(call->store, *deadline_ms);
    return true;
}

/* A compressed value can be far larger than its request. */
static bool fits_maxmemory(void *call, size_t value_bytes)
{
    return call_fits_maxmemory(call, value_bytes);
}

static bool open_request(struct call *call, const struct restore_options *options, bool key_exists,
                         int64_t *deadline_ms, struct rdb_payload *payload)
{
    if (key_exists && !options->replaces) {
        call_fail(call, "BUSYKEY Target key name already exists.");
        return false;
    }
    return read_deadline(call, options->is_absolute, deadline_ms) &&
           (rdb_open_payload(call->argv[3], payload) ||
            call_fail(call, "ERR DUMP payload version or checksum are wrong"));
}

static bool would_restore(struct call *call)
{
    struct restore_options options = {.idle_seconds = NOT_GIVEN, .frequency = NOT_GIVEN};
    int64_t deadline_ms;
    struct rdb_payload payload;
    return read_options(call, &options) &&
           open_request(call, &options, call_has_key(call, 1), &deadline_ms, &payload) &&
           deadline_ms > key_hiding_time(call->store);
}

static void run_restore(struct call *call)
{
    struct restore_options options = {.idle_seconds = NOT_GIVEN, .frequency = NOT_GIVEN};
    if (!read_options(call, &options))
        return;
    struct key_ref ref = call_find(call, call->argv[1]);
    int64_t deadline_ms;
    struct rdb_payload payload;
    if (!open_request(call, &options, ref.entry != NULL, &deadline_ms, &payload))
        return;
    bool is_due = deadline_ms <= key_hiding_time(call->store);
    struct rdb_builder builder = {ref, deadline_ms, .fits = fits_maxmemory, .fits_context = call};
    const char *problem = (is_due ? rdb_check : rdb_restore)(&builder, payload);
    call->store->stats.checked_payloads++;
    if (problem != NULL) {
        if (problem != RDB_DOES_NOT_FIT)
            reply_errorf(call->reply, "ERR Bad data format: the payload has %s", problem);
        return;
    }
    if (!is_due) {
        usage_restore(call->store, builder.ref.entry, options.idle_seconds, options.frequency);
        key_announce(&builder.ref, EVENT_RESTORE);
    } else if (ref.entry != NULL) {
        key_delete(&ref, EVENT_DEL);
    }
    reply_ok(call->reply);
}

#define RESTORE_SYNTAX "key ttl payload [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]"

// clang-format off
static const struct command ROWS[] = {
    {"dump", run_dump, 2, CMD_READ, ONE_KEY(KEY_READ),
     .syntax = "key", .summary = "Returns a key's value in the form that RESTORE takes."},
    {"restore", run_restore, -4, CMD_WRITE | CMD_GROWS | CMD_DANGEROUS, ONE_KEY(KEY_OVERWRITE),
     .syntax = RESTORE_SYNTAX, .summary = "Makes a key from what DUMP returned.",
     .would_store = would_restore},
    {"restore-asking", run_restore, -4, CMD_WRITE | CMD_GROWS | CMD_DANGEROUS, ONE_KEY(KEY_OVERWRITE),
     .syntax = RESTORE_SYNTAX, .summary = "RESTORE, as a node of a Redis cluster sends it.",
     .would_store = would_restore},
    {0},
};
// clang-format on

const struct command_family dump_commands = {&GROUP_KEYSPACE, ROWS};
