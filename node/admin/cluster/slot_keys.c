#include "node/admin/cluster/slot_keys.h"

#include "node/clients/client/waiting.h"
#include "proto/field.h"
#include "proto/memory.h"

#include <sys/param.h>

enum {
    /* For all walks together: a few hundred microseconds in each millisecond. */
    BUCKETS_PER_TURN = 1024,
    BUCKETS_PER_TURN_MIN = 8,
    STATS_LIMIT = 16,
};

enum query_kind {
    ASKS_COUNT,
    ASKS_NAMES,
    ASKS_STATS
};

struct slot_query {
    enum query_kind kind;
    struct slot_range slots;
    size_t limit; /* of names, or of slots */
    int order;    /* of slots by their counts: 1, -1, or 0 for none */
};

struct slot_walk {
    struct wait wait;
    struct slot_keys *keys;
    struct engine *engine;
    struct slot_query query;
    uint64_t version;
    uint64_t cursor;
    bool is_resumed;    /* the table may have changed since the last bucket */
    uint32_t *counts;   /* unless names are asked for */
    struct reply names; /* if they are */
    size_t name_count;
};

void slot_keys_free(struct slot_keys *keys)
{
    free(keys->counts);
}

static uint64_t version_of(const struct store *store)
{
    return store->change_count + store->generation + store->slots_version;
}

/* Replies */

static int compare_ranks(const void *a, const void *b)
{
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

static void reply_stats(struct reply *reply, const struct slot_set *served,
                        const struct slot_query *query, const uint32_t *counts)
{
    int64_t *ranks = memory_allocate(SLOT_COUNT * sizeof *ranks);
    size_t count = 0;
    for (unsigned slot = query->slots.first; slot <= query->slots.last; slot++) {
        if (slot_set_has(served, slot))
            ranks[count++] = (int64_t)counts[slot] * query->order * SLOT_COUNT + slot;
    }
    qsort(ranks, count, sizeof *ranks, compare_ranks);
    reply_array(reply, MIN(count, query->limit));
    for (size_t i = 0; i < MIN(count, query->limit); i++) {
        unsigned slot = (uint64_t)ranks[i] % SLOT_COUNT;
        reply_array(reply, 2);
        reply_integer(reply, slot);
        reply_map(reply, 1);
        field_integer(reply, "key-count", counts[slot]);
    }
    free(ranks);
}

static void reply_from_counts(struct reply *reply, const struct engine *engine,
                              const struct slot_query *query, const uint32_t *counts)
{
    if (query->kind == ASKS_STATS)
        reply_stats(reply, &engine->cluster->served, query, counts);
    else
        reply_integer(reply, counts[query->slots.first]);
}

/* The walk */

static void visit(void *context, struct entry *entry)
{
    struct slot_walk *walk = context;
    struct store *store = walk->engine->store;
    struct slice key = entry_key(entry);
    /* A table that has shrunk shows some keys again. */
    if (walk->is_resumed &&
        table_scan_has_passed(walk->cursor, table_hash(&store->databases[0].keys, key)))
        return;
    if (walk->counts != NULL) {
        walk->counts[slot_of_key(key)]++;
    } else if (walk->name_count < walk->query.limit &&
               slot_of_key(key) == walk->query.slots.first &&
               !key_is_expired(entry, key_hiding_time(store))) {
        reply_bulk(&walk->names, key);
        walk->name_count++;
    }
}

/* True once it has all that it needs. */
static bool advance(struct slot_walk *walk, size_t bucket_count)
{
    const struct table *table = &walk->engine->store->databases[0].keys;
    for (walk->is_resumed = true; bucket_count-- > 0; walk->is_resumed = false) {
        walk->cursor = table_scan(table, walk->cursor, visit, walk);
        if (walk->cursor == 0 || (walk->counts == NULL && walk->name_count == walk->query.limit))
            return true;
    }
    return false;
}

static bool advance_for_a_turn(struct slot_walk *walk)
{
    return advance(walk, MAX(BUCKETS_PER_TURN / walk->keys->walk_count, BUCKETS_PER_TURN_MIN));
}

static void discard(struct wait *wait, struct client *client)
{
    (void)client;
    struct slot_walk *walk = CONTAINER_OF(wait, struct slot_walk, wait);
    walk->keys->walk_count--;
    buffer_free(&walk->names.bytes);
    free(walk->counts);
    free(walk);
}

static void answer(struct slot_walk *walk, struct reply *reply)
{
    if (walk->counts == NULL) {
        reply_array(reply, walk->name_count);
        buffer_append(&reply->bytes, buffer_slice(&walk->names.bytes));
        return;
    }
    reply_from_counts(reply, walk->engine, &walk->query, walk->counts);
    free(walk->keys->counts);
    walk->keys->counts = walk->counts;
    walk->keys->version = walk->version;
    walk->counts = NULL;
}

static void resume(struct wait *wait, struct client *client)
{
    struct slot_walk *walk = CONTAINER_OF(wait, struct slot_walk, wait);
    if (!advance_for_a_turn(walk)) {
        wait_remind(client, 1);
        return;
    }
    size_t mark = client->reply.bytes.len;
    answer(walk, &client->reply);
    wait_answered(client, mark);
    discard(wait, client);
}

/* For CLIENT UNBLOCK. */
static void interrupt(struct wait *wait, struct client *client)
{
    discard(wait, client);
    reply_error(&client->reply, "UNBLOCKED The walk through the keys was interrupted");
}

static void ask(struct slot_keys *keys, struct call *call, struct slot_query query)
{
    bool is_counted = keys->counts != NULL && keys->version == version_of(call->store);
    if (is_counted && query.kind != ASKS_NAMES) {
        reply_from_counts(call->reply, call->engine, &query, keys->counts);
        return;
    }
    if (is_counted)
        query.limit = MIN(query.limit, keys->counts[query.slots.first]);
    struct slot_walk *walk = memory_allocate(sizeof *walk);
    *walk = (struct slot_walk){
        .wait = {.on_timeout = interrupt, .on_cancel = discard, .on_reminder = resume},
        .keys = keys,
        .engine = call->engine,
        .query = query,
        .version = version_of(call->store),
        .counts = query.kind != ASKS_NAMES ? memory_zeroed(SLOT_COUNT, sizeof(uint32_t)) : NULL,
    };
    keys->walk_count++;
    if (call_may_wait(call) ? advance_for_a_turn(walk) : advance(walk, SIZE_MAX)) {
        answer(walk, call->reply);
        discard(&walk->wait, call->client);
        return;
    }
    /* By the time that the reads behind it run, a replica's answer is an old one. */
    call->client->ticket.covered_len = 0;
    wait_begin(call->client, &walk->wait, NO_TIMEOUT);
    wait_remind(call->client, 1);
}

/* Arguments */

static bool read_slot(struct call *call, size_t position, const char *error, unsigned *slot)
{
    int64_t number;
    if (!call_integer(call, position, &number))
        return false;
    *slot = (unsigned)number;
    return (number >= 0 && number < SLOT_COUNT) || call_fail(call, error);
}

void slot_keys_count(struct slot_keys *keys, struct call *call)
{
    unsigned slot;
    if (!read_slot(call, 2, "ERR Invalid slot", &slot))
        return;
    if (slot_set_has(&call->engine->cluster->served, slot))
        ask(keys, call, (struct slot_query){.kind = ASKS_COUNT, .slots = {slot, slot}});
    else
        reply_integer(call->reply, 0);
}

void slot_keys_list(struct slot_keys *keys, struct call *call)
{
    static const char ERROR[] = "ERR Invalid slot or number of keys";
    unsigned slot;
    int64_t limit;
    if (!call_integer(call, 3, &limit) || !read_slot(call, 2, ERROR, &slot))
        return;
    if (limit < 0)
        reply_error(call->reply, ERROR);
    else if (slot_set_has(&call->engine->cluster->served, slot))
        ask(keys, call, (struct slot_query){ASKS_NAMES, {slot, slot}, .limit = (size_t)limit});
    else
        reply_array(call->reply, 0);
}

static bool read_range(struct call *call, struct slot_range *slots)
{
    static const char ERROR[] = "ERR Invalid or out of range slot";
    if (!read_slot(call, 3, ERROR, &slots->first) || !read_slot(call, 4, ERROR, &slots->last))
        return false;
    if (slots->first > slots->last)
        reply_errorf(call->reply, "ERR Start slot number %u is greater than end slot number %u",
                     slots->first, slots->last);
    return slots->first <= slots->last;
}

static bool read_order(struct call *call, struct slot_query *query)
{
    if (!slice_is(call->argv[3], "key-count"))
        return call_fail(call, "ERR Unrecognized sort metric for ORDERBY.");
    int64_t limit = STATS_LIMIT;
    query->order = -1;
    for (size_t i = 4; i < call->argc; i++) {
        if (slice_is(call->argv[i], "asc") || slice_is(call->argv[i], "desc"))
            query->order = slice_is(call->argv[i], "asc") ? 1 : -1;
        else if (!slice_is(call->argv[i], "limit") || i + 1 == call->argc)
            return call_fail(call, ERR_SYNTAX);
        else if (!call_integer_in(call, ++i, 1, SLOT_COUNT,
                                  "ERR Limit has to lie in between 1 and 16384 (maximum number of "
                                  "slots).",
                                  &limit))
            return false;
    }
    query->limit = (size_t)limit;
    return true;
}

void slot_keys_stats(struct slot_keys *keys, struct call *call)
{
    struct slot_query query = {ASKS_STATS, {0, SLOT_COUNT - 1}, .limit = SLOT_COUNT};
    bool is_range = call->argc == 5 && slice_is(call->argv[2], "slotsrange");
    if (!is_range && !slice_is(call->argv[2], "orderby"))
        call_fail_subcommand(call);
    else if (is_range ? read_range(call, &query.slots) : read_order(call, &query))
        ask(keys, call, query);
}
