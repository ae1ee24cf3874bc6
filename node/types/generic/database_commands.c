/* Commands on a whole database. Even a naive replica lists no expired key, as Redis 3.0 did not. */
#include "node/store/keyspace/slot_state.h"
#include "node/types/call/scan.h"
#include "node/types/generic/commands.h"

enum {
    RANDOM_DRAWS_MAX = 100
};

struct key_scan {
    struct scan scan;
    struct buffer expired; /* struct entry * */
};

static struct table *keys_of(const struct call *call)
{
    return &call->store->databases[call->database].keys;
}

static bool is_live(const struct call *call, const struct entry *entry)
{
    return !key_is_expired(entry, call->store->now_ms) &&
           !store_hides(call->store, entry_key(entry));
}

/* Meeting an expired key deletes it, as any lookup on a primary does. */
static void expire_lazily(struct call *call, const struct entry *entry)
{
    if (call->store->expiry_rule != EXPIRY_DELETE)
        return;
    struct buffer name = {0};
    buffer_append(&name, entry_key(entry));
    key_find(call->store, call->database, buffer_slice(&name));
    buffer_free(&name);
}

static void offer_if_live(void *context, struct entry *entry)
{
    struct scan *scan = context;
    if (is_live(scan->call, entry))
        scan_offer(scan, entry_key(entry));
}

static void cmd_keys(struct call *call)
{
    size_t mark = call->reply->bytes.len;
    struct scan scan = {.call = call,
                        .pattern = call->argv[1],
                        .has_pattern = !slice_equal(call->argv[1], SLICE("*"))};
    table_each(keys_of(call), offer_if_live, &scan);
    reply_aggregate_at(call->reply, mark, AGGREGATE_ARRAY, scan.element_count);
}

static void offer_scanned(void *context, struct entry *entry)
{
    struct key_scan *keys = CONTAINER_OF(context, struct key_scan, scan);
    struct scan *scan = &keys->scan;
    if (!is_live(scan->call, entry))
        *BUFFER_PUSH(&keys->expired, struct entry *) = entry;
    else if (!scan->has_type || slice_is(scan->type, value_ops_of(entry->type)->name))
        scan_offer(scan, entry_key(entry));
}

static void cmd_scan(struct call *call)
{
    struct key_scan keys = {0};
    if (!scan_begin(&keys.scan, call, 1) || !scan_read_options(&keys.scan, 2, SCAN_TYPE))
        return;
    scan_step(&keys.scan, keys_of(call), offer_scanned);
    scan_end(&keys.scan);
    for (size_t i = 0; i < BUFFER_COUNT(&keys.expired, struct entry *); i++)
        expire_lazily(call, BUFFER_ITEMS(&keys.expired, struct entry *)[i]);
    buffer_free(&keys.expired);
}

struct live_search {
    const struct call *call;
    const struct entry *found;
};

static void keep_if_live(void *context, struct entry *entry)
{
    struct live_search *search = context;
    if (is_live(search->call, entry))
        search->found = entry;
}

static const struct entry *draw_live_key(struct call *call)
{
    if (store_tally(call->store, call->database).key_count == 0)
        return NULL;
    for (unsigned draws = 0; draws < RANDOM_DRAWS_MAX; draws++) {
        const struct entry *entry = table_random(keys_of(call), &call->store->random);
        if (entry == NULL || is_live(call, entry))
            return entry;
        expire_lazily(call, entry);
    }
    /* Nearly all are expired, so further draws might never end. */
    struct live_search search = {call, NULL};
    uint64_t cursor = 0;
    do
        cursor = table_scan(keys_of(call), cursor, keep_if_live, &search);
    while (cursor != 0 && search.found == NULL);
    return search.found;
}

static void cmd_randomkey(struct call *call)
{
    const struct entry *entry = draw_live_key(call);
    if (entry != NULL)
        reply_bulk(call->reply, entry_key(entry));
    else
        reply_null(call->reply);
}

static void cmd_dbsize(struct call *call)
{
    reply_integer(call->reply, store_tally(call->store, call->database).key_count);
}

/* Either way the keys are gone at once, and freed in slices. */
static void flush(struct call *call, bool is_all)
{
    if (call->argc > 2 || (call->argc == 2 && !slice_is(call->argv[1], "sync") &&
                           !slice_is(call->argv[1], "async"))) {
        reply_error(call->reply, ERR_SYNTAX);
        return;
    }
    unsigned last = is_all ? call->store->database_count - 1 : call->database;
    for (unsigned database = is_all ? 0 : last; database <= last; database++)
        store_flush(call->store, database, is_all && database == last);
    reply_ok(call->reply);
}

static void cmd_flushdb(struct call *call)
{
    flush(call, false);
}

static void cmd_flushall(struct call *call)
{
    flush(call, true);
}

static void cmd_swapdb(struct call *call)
{
    int64_t index;
    unsigned first, second;
    if (!call_is_outside_cluster(call) ||
        !call_integer_in(call, 1, INT32_MIN, INT32_MAX, "ERR invalid first DB index", &index) ||
        !call_integer_in(call, 2, INT32_MIN, INT32_MAX, "ERR invalid second DB index", &index) ||
        !call_database(call, 1, &first) || !call_database(call, 2, &second))
        return;
    store_swap(call->store, first, second);
    reply_ok(call->reply);
}

// clang-format off
static const struct command rows[] = {
    {"keys", cmd_keys, 2, CMD_READ | CMD_DANGEROUS,
     .syntax = "pattern", .summary = "Lists all keys that match a pattern."},
    {"scan", cmd_scan, -2, CMD_READ,
     .syntax = "cursor [MATCH pattern] [COUNT count] [TYPE type]",
     .summary = "Lists the keys, a few at a time."},
    {"randomkey", cmd_randomkey, 1, CMD_READ, .summary = "Returns a key at random."},
    {"dbsize", cmd_dbsize, 1, CMD_READ | CMD_FAST, .summary = "Counts the stored keys."},
    {"flushdb", cmd_flushdb, -1, CMD_WRITE | CMD_DANGEROUS,
     .syntax = "[ASYNC|SYNC]", .summary = "Deletes every key of this database."},
    {"flushall", cmd_flushall, -1, CMD_WRITE | CMD_DANGEROUS,
     .syntax = "[ASYNC|SYNC]", .summary = "Deletes every key of every database."},
    {"swapdb", cmd_swapdb, 3, CMD_WRITE | CMD_FAST | CMD_DANGEROUS,
     .syntax = "index1 index2", .summary = "Exchanges two databases."},
    {0},
};
// clang-format on

const struct command_family database_commands = {&GROUP_KEYSPACE, rows};
