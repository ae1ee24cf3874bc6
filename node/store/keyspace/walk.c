#include "node/store/keyspace/walk.h"

#include "node/store/keyspace/key.h"
#include "node/store/keyspace/slot_state.h"
#include "node/store/table/index.h"
#include "proto/memory.h"

enum {
    SMALL_ENTRY_BYTES = 16 * 1024,
    PASSED_KEY_BYTES = 16, /* what passing a key by counts as, so that a step stays short */
};

#define CURSOR_DONE UINT64_MAX

/* The receiver has every key that the cursor has passed, but for the owed and the one under way. */
struct progress {
    uint64_t cursor;
    /* Names of keys that were large, or were moved behind the cursor before the receiver had them.
     * They are sent last, so that no client can keep the cursor from the end. */
    struct table owed;
};

/* A value that takes more than one step. */
struct under_way {
    bool is_set;
    unsigned database;
    struct buffer name;
    enum value_type type;
    struct value_cursor cursor;
};

struct walk {
    struct store *store;
    const struct slot_set *slots; /* NULL for all */
    struct walk_counts counts;
    struct store_observer observer;
    uint64_t generation;
    struct progress *databases;
    struct under_way under_way;
    struct random random;
    bool functions_sent;
    struct walk_sink sink;
};

static bool is_wanted(const struct walk *walk, struct slice key)
{
    return walk->slots == NULL || slot_set_has(walk->slots, slot_of_key(key));
}

static bool is_owed(const struct walk *walk, unsigned database, struct slice key)
{
    return index_find_entry(&walk->databases[database].owed, key) != NULL;
}

static void owe(struct walk *walk, unsigned database, struct slice key)
{
    if (!is_owed(walk, database, key) && is_wanted(walk, key))
        index_add(&walk->databases[database].owed, key, SLICE(""));
}

static bool is_under_way(const struct walk *walk, unsigned database, struct slice key)
{
    const struct under_way *value = &walk->under_way;
    return value->is_set && value->database == database &&
           slice_equal(buffer_slice(&value->name), key);
}

static void name_under_way(struct walk *walk, unsigned database, struct slice key)
{
    walk->under_way.database = database;
    walk->under_way.name.len = 0;
    buffer_append(&walk->under_way.name, key);
}

static bool cursor_has_passed(const struct walk *walk, unsigned database, struct slice key)
{
    return table_scan_has_passed(walk->databases[database].cursor,
                                 table_hash(&walk->store->databases[database].keys, key));
}

/* Following live changes */

/* The key's value has been replaced or removed, so nothing of the old one is left to send. */
static void forget(struct walk *walk, unsigned database, struct slice key)
{
    if (is_owed(walk, database, key))
        index_remove(&walk->databases[database].owed, key);
    if (is_under_way(walk, database, key))
        walk->under_way.is_set = false;
}

static void follow_transfer(struct walk *walk, const struct change *change)
{
    unsigned target_database = (unsigned)change->detail;
    bool is_partial = is_under_way(walk, change->database, change->key);
    forget(walk, target_database, change->member);
    if (is_partial && change->kind == CHANGE_RENAME) {
        /* The receiver renames its part too. */
        name_under_way(walk, target_database, change->member);
        return;
    }
    bool receiver_has_source = !is_partial &&
                               cursor_has_passed(walk, change->database, change->key) &&
                               !is_owed(walk, change->database, change->key);
    if (!receiver_has_source && cursor_has_passed(walk, target_database, change->member))
        owe(walk, target_database, change->member);
    if (change->kind == CHANGE_RENAME)
        forget(walk, change->database, change->key);
}

static void follow_swap(struct walk *walk, unsigned first, unsigned second)
{
    struct progress held = walk->databases[first];
    walk->databases[first] = walk->databases[second];
    walk->databases[second] = held;
    if (walk->under_way.database == first || walk->under_way.database == second)
        walk->under_way.database ^= first ^ second;
}

static void follow_flush(struct walk *walk, unsigned database)
{
    walk->databases[database].cursor = CURSOR_DONE;
    reclaim_table(walk->store->reclaimer, &walk->databases[database].owed);
    walk->under_way.is_set &= walk->under_way.database != database;
}

static void follow_edit(struct walk *walk, const struct change *change)
{
    struct under_way *value = &walk->under_way;
    if (is_under_way(walk, change->database, change->key) &&
        value_ops_of(value->type)->follow != NULL)
        value_ops_of(value->type)->follow(&value->cursor, change);
}

static void follow_live_change(void *context, const struct change *change)
{
    switch (change->kind) {
    case CHANGE_SET:
    case CHANGE_CREATE:
    case CHANGE_DELETE:
        forget(context, change->database, change->key);
        break;
    case CHANGE_RENAME:
    case CHANGE_COPY:
        follow_transfer(context, change);
        break;
    case CHANGE_SWAP:
        follow_swap(context, change->database, (unsigned)change->detail);
        break;
    case CHANGE_FLUSH:
        follow_flush(context, change->database);
        break;
    case CHANGE_EVENT:
    case CHANGE_PUBLISH:
    case CHANGE_FUNCTIONS:
    case CHANGE_SLOTS:
        break;
    default:
        follow_edit(context, change);
    }
}

struct walk *walk_start(struct store *store)
{
    struct walk *walk = memory_zeroed(1, sizeof *walk);
    walk->store = store;
    walk->generation = store->generation;
    walk->databases = memory_zeroed(store->database_count, sizeof *walk->databases);
    for (unsigned i = 0; i < store->database_count; i++)
        table_init(&walk->databases[i].owed, store->heap, store->seed);
    walk->observer = (struct store_observer){.on_change = follow_live_change, .context = walk};
    store_observe(store, &walk->observer);
    return walk;
}

struct walk *walk_start_in_slots(struct store *store, const struct slot_set *slots)
{
    struct walk *walk = walk_start(store);
    walk->slots = slots;
    walk->functions_sent = true;
    return walk;
}

struct walk_counts walk_counts(const struct walk *walk)
{
    return walk->counts;
}

void walk_destroy(struct walk *walk)
{
    store_unobserve(walk->store, &walk->observer);
    for (unsigned i = 0; i < walk->store->database_count; i++)
        reclaim_table(walk->store->reclaimer, &walk->databases[i].owed);
    buffer_free(&walk->under_way.name);
    free(walk->databases);
    free(walk);
}

/* Sending */

/* True when all of the value is sent. */
static bool send_start(struct walk *walk, const struct entry *entry, struct value_cursor *cursor)
{
    walk->sink.key = entry_key(entry);
    if (!entry_is_plain(entry))
        walk_send(&walk->sink, (struct change){.kind = CHANGE_CREATE,
                                               .number = entry_deadline(entry),
                                               .detail = entry->type});
    return value_ops_of(entry->type)->walk(entry, cursor, &walk->sink);
}

static void start_under_way(struct walk *walk, const struct entry *entry)
{
    struct under_way *value = &walk->under_way;
    name_under_way(walk, walk->sink.database, entry_key(entry));
    value->type = entry->type;
    value->cursor = (struct value_cursor){0};
    value->is_set = !send_start(walk, entry, &value->cursor);
}

static void continue_under_way(struct walk *walk)
{
    struct under_way *value = &walk->under_way;
    struct key_ref ref = key_find_stored(walk->store, value->database, buffer_slice(&value->name));
    walk->sink.database = value->database;
    walk->sink.key = ref.key;
    value->is_set = !value_ops_of(value->type)->walk(ref.entry, &value->cursor, &walk->sink);
}

static void send_or_owe(void *context, struct entry *entry)
{
    struct walk *walk = context;
    walk->counts.visited++;
    if (!is_wanted(walk, entry_key(entry))) {
        walk->sink.bytes_left -= PASSED_KEY_BYTES;
        return;
    }
    walk->counts.taken++;
    if (!entry->indirect && entry_value(entry).len <= SMALL_ENTRY_BYTES) {
        struct value_cursor cursor = {0};
        for (bool is_sent = send_start(walk, entry, &cursor); !is_sent;)
            is_sent = value_ops_of(entry->type)->walk(entry, &cursor, &walk->sink);
    } else if (walk->under_way.is_set || walk->sink.bytes_left <= 0) {
        owe(walk, walk->sink.database, entry_key(entry));
    } else {
        start_under_way(walk, entry);
    }
}

static void advance_cursor(struct walk *walk, unsigned database)
{
    uint64_t *cursor = &walk->databases[database].cursor;
    walk->sink.database = database;
    uint64_t next = table_scan(&walk->store->databases[database].keys, *cursor, send_or_owe, walk);
    *cursor = next != 0 ? next : CURSOR_DONE;
}

/* This and the key are drawn at random, so that a key that is copied over again and again does not
 * keep its source waiting. The number of databases if nothing is owed. */
static unsigned any_owing_database(struct walk *walk)
{
    unsigned count = walk->store->database_count;
    unsigned first = (unsigned)random_below(&walk->random, count);
    for (unsigned i = 0; i < count; i++) {
        if (walk->databases[(first + i) % count].owed.count > 0)
            return (first + i) % count;
    }
    return count;
}

static void start_owed(struct walk *walk, unsigned database)
{
    struct entry *name = table_random(&walk->databases[database].owed, &walk->random);
    walk->sink.database = database;
    start_under_way(walk, key_find_stored(walk->store, database, entry_key(name)).entry);
    index_remove(&walk->databases[database].owed, entry_key(name));
}

static void send_function(void *context, struct entry *library)
{
    struct walk_sink *sink = context;
    sink->key = entry_key(library);
    walk_send(sink, (struct change){.kind = CHANGE_FUNCTIONS, .value = entry_value(library)});
}

/* It goes last, since its tallies are those of all the keys. */
static enum walk_status send_slot_state(struct walk *walk)
{
    if (walk->store->slots == NULL || walk->slots != NULL)
        return WALK_DONE;
    struct buffer bytes = {0};
    slot_state_encode(store_slot_state(walk->store), &bytes);
    walk->sink.emit(walk->sink.context,
                    &(struct change){.kind = CHANGE_SLOTS, .value = buffer_slice(&bytes)});
    buffer_free(&bytes);
    return WALK_DONE;
}

enum walk_status walk_step(struct walk *walk, size_t bytes, change_fn *emit, void *context)
{
    struct store *store = walk->store;
    if (walk->generation != store->generation)
        return WALK_BROKEN;
    walk->sink = (struct walk_sink){.emit = emit, .context = context, .bytes_left = (int64_t)bytes};
    if (!walk->functions_sent)
        table_each(&store->functions, send_function, &walk->sink);
    walk->functions_sent = true;

    unsigned count = store->database_count;
    for (unsigned scanned = 0;;) {
        while (scanned < count && walk->databases[scanned].cursor == CURSOR_DONE)
            scanned++;
        unsigned owing = scanned == count ? any_owing_database(walk) : count;
        if (!walk->under_way.is_set && scanned == count && owing == count)
            return send_slot_state(walk);
        if (walk->sink.bytes_left <= 0)
            return WALK_MORE;
        if (walk->under_way.is_set)
            continue_under_way(walk);
        else if (scanned < count)
            advance_cursor(walk, scanned);
        else
            start_owed(walk, owing);
    }
}
