#include "node/store/keyspace/moment.h"

#include "node/store/heap/prefetch.h"
#include "node/store/keyspace/value.h"
#include "proto/memory.h"

#include <assert.h>
#include <limits.h>
#include <sys/param.h>
#include <sys/queue.h>

enum {
    LARGE_VALUE_BYTES = 128 << 10,
    WEIGHED_MEMBERS = 16,
    WEIGHED_KEYS = 64,
    STEP_SCANS = 16,
    STEP_BYTES = 64 << 10,
    BATCH_ENTRIES = 32,
    LINE_BYTES = 64,
    PREFETCHED_BYTES = 512,
};

#define CURSOR_DONE UINT64_MAX
#define NO_DATABASE UINT_MAX

/* A table of the moment. An entry's `is_exception` says that the cursor tells wrongly whether it is
 * owed: it lies ahead and is settled or new, or it was passed by for being large. The cursor takes
 * the marks off as it goes, so none is left at the end. */
struct source {
    uint64_t cursor;
    unsigned database;     /* that has the table now */
    struct table *flushed; /* or else the table itself */
    size_t flushed_bytes;
};

/* A large value that waits for its turn. */
struct large {
    TAILQ_ENTRY(large) in_line;
    unsigned number;
    struct entry *orphan; /* if it has left the store; compaction moves the others */
    size_t orphan_bytes;
    struct buffer name;
};

TAILQ_HEAD(line, large);

struct moment {
    struct store *store;
    struct moment_sink sink;
    struct store_observer observer;
    bool is_abandoned;
    bool has_marked;
    struct source *sources; /* by the number that a database had at the start */
    unsigned *numbers;      /* by the one that it has now */
    unsigned current;       /* the sources before it are done */
    struct large *under_way;
    struct line named; /* some may have been settled since they joined */
    struct line orphans;
    size_t held_bytes;

    bool checks_hashes;
    size_t step_bytes;
    const struct entry *batch[BATCH_ENTRIES]; /* to be yielded, once they are in the cache */
    size_t batch_count;
};

static change_fn check_edit;

void moment_start(struct store *store, struct moment_sink sink)
{
    assert(store->moment == NULL);
    struct moment *moment = memory_allocate(sizeof *moment);
    *moment = (struct moment){
        .store = store,
        .sink = sink,
        .observer = {.on_change = check_edit, .context = moment},
        .sources = memory_zeroed(store->database_count, sizeof *moment->sources),
        .numbers = memory_zeroed(store->database_count, sizeof *moment->numbers),
    };
    TAILQ_INIT(&moment->named);
    TAILQ_INIT(&moment->orphans);
    for (unsigned i = 0; i < store->database_count; i++) {
        moment->sources[i].database = i;
        moment->numbers[i] = store->databases[i].keys.count > 0 ? i : NO_DATABASE;
        if (moment->numbers[i] == NO_DATABASE)
            moment->sources[i] = (struct source){CURSOR_DONE, .database = NO_DATABASE};
    }
    store->moment = moment;
    store_observe(store, &moment->observer);
}

size_t moment_held_bytes(const struct moment *moment)
{
    return moment != NULL ? moment->held_bytes : 0;
}

/* Keys */

static struct table *table_of(const struct moment *moment, unsigned number)
{
    const struct source *source = &moment->sources[number];
    return source->flushed != NULL ? source->flushed
                                   : &moment->store->databases[source->database].keys;
}

static bool has_passed(const struct moment *moment, unsigned number, uint64_t hash)
{
    return table_scan_has_passed(moment->sources[number].cursor, hash);
}

static bool is_owed(const struct moment *moment, unsigned number, uint64_t hash,
                    const struct entry *entry)
{
    return number != NO_DATABASE && has_passed(moment, number, hash) == entry->is_exception;
}

static void mark_settled(struct moment *moment, unsigned number, uint64_t hash, struct entry *entry)
{
    entry->is_exception = number != NO_DATABASE && !has_passed(moment, number, hash);
    moment->has_marked |= entry->is_exception;
}

static inline bool is_large(const struct entry *entry)
{
    return (entry->indirect ? value_memory_bytes(entry, WEIGHED_MEMBERS)
                            : entry_value(entry).len) >= LARGE_VALUE_BYTES;
}

/* Large values */

static bool is_named(const struct large *large, unsigned number, struct slice key)
{
    return large != NULL && large->orphan == NULL && large->number == number &&
           slice_equal(buffer_slice(&large->name), key);
}

static struct large *create_large(unsigned number)
{
    struct large *large = memory_zeroed(1, sizeof *large);
    large->number = number;
    return large;
}

static void free_large(struct moment *moment, struct large *large)
{
    if (large->orphan != NULL)
        reclaim_entry(moment->store->reclaimer, large->orphan);
    moment->held_bytes -= large->orphan_bytes;
    buffer_free(&large->name);
    free(large);
}

static void line_up(struct moment *moment, unsigned number, struct slice key)
{
    struct large *large;
    TAILQ_FOREACH (large, &moment->named, in_line) {
        if (is_named(large, number, key))
            return;
    }
    large = create_large(number);
    buffer_append(&large->name, key);
    TAILQ_INSERT_TAIL(&moment->named, large, in_line);
}

static void adopt_orphan(struct moment *moment, unsigned number, struct entry *entry)
{
    struct large *large = moment->under_way;
    if (!is_named(large, number, entry_key(entry))) {
        large = create_large(number);
        TAILQ_INSERT_TAIL(&moment->orphans, large, in_line);
    }
    large->orphan = entry;
    large->orphan_bytes = value_memory_bytes(entry, WEIGHED_MEMBERS);
    moment->held_bytes += large->orphan_bytes;
}

static void end_under_way(struct moment *moment)
{
    free_large(moment, moment->under_way);
    moment->under_way = NULL;
}

static bool yield_slice(struct moment *moment, const struct entry *entry)
{
    return moment->is_abandoned ||
           moment->sink.take_slice(moment->sink.context, moment->under_way->number, entry);
}

static void continue_under_way(struct moment *moment)
{
    const struct large *large = moment->under_way;
    if (large->orphan != NULL) {
        if (yield_slice(moment, large->orphan))
            end_under_way(moment);
        return;
    }
    const struct table *table = table_of(moment, large->number);
    uint64_t hash = table_hash(table, buffer_slice(&large->name));
    struct entry *entry = table_find(table, buffer_slice(&large->name), hash);
    if (entry != NULL && is_owed(moment, large->number, hash, entry)) {
        if (!yield_slice(moment, entry))
            return;
        mark_settled(moment, large->number, hash, entry);
    }
    end_under_way(moment);
}

/* Commands may wait for the named ones. */
static struct large *next_in_line(struct moment *moment)
{
    struct line *line = TAILQ_EMPTY(&moment->named) ? &moment->orphans : &moment->named;
    struct large *large = TAILQ_FIRST(line);
    if (large != NULL)
        TAILQ_REMOVE(line, large, in_line);
    return large;
}

/* Changes */

static void yield(const struct moment *moment, unsigned number, const struct entry *entry)
{
    if (!moment->is_abandoned)
        moment->sink.take(moment->sink.context, number, entry);
}

void moment_before_edit(struct moment *moment, unsigned database, uint64_t hash,
                        struct entry *entry)
{
    unsigned number = moment->numbers[database];
    if (!is_owed(moment, number, hash, entry))
        return;
    if (is_named(moment->under_way, number, entry_key(entry))) {
        while (!yield_slice(moment, entry))
            continue;
        end_under_way(moment);
    } else {
        yield(moment, number, entry);
    }
    mark_settled(moment, number, hash, entry);
}

/* A type that forgot key_before_edit() would spoil a file that then replaces a good one. */
static void check_edit(void *context, const struct change *change)
{
    const struct moment *moment = context;
    if (change->kind < CHANGE_DEADLINE || change->kind > CHANGE_EDIT)
        return;
    const struct table *table = &moment->store->databases[change->database].keys;
    uint64_t hash = table_hash(table, change->key);
    const struct entry *entry = table_find(table, change->key, hash);
    assert(entry == NULL || !is_owed(moment, moment->numbers[change->database], hash, entry));
}

struct entry *moment_replace(struct moment *moment, unsigned database, uint64_t hash,
                             struct entry *old, struct entry *entry)
{
    unsigned number = moment->numbers[database];
    if (entry != NULL)
        mark_settled(moment, number, hash, entry);
    if (old == NULL || moment->is_abandoned || !is_owed(moment, number, hash, old))
        return old;
    if (is_named(moment->under_way, number, entry_key(old)) || is_large(old)) {
        adopt_orphan(moment, number, old);
        return NULL;
    }
    yield(moment, number, old);
    return old;
}

enum key_debt moment_hasten(struct store *store, unsigned database, struct slice key)
{
    struct moment *moment = store->moment;
    if (moment == NULL || moment->is_abandoned)
        return DEBT_NONE;
    unsigned number = moment->numbers[database];
    const struct table *table = &store->databases[database].keys;
    uint64_t hash = table_hash(table, key);
    const struct entry *entry = table_find(table, key, hash);
    if (entry == NULL || !is_owed(moment, number, hash, entry))
        return DEBT_NONE;
    if (is_named(moment->under_way, number, key))
        return DEBT_LARGE;
    if (!is_large(entry))
        return DEBT_SMALL;
    line_up(moment, number, key);
    return DEBT_LARGE;
}

static size_t estimate_bytes(const struct table *table)
{
    struct random random = {table->count};
    size_t bytes = 0;
    for (size_t i = 0; i < WEIGHED_KEYS && table->count > 0; i++)
        bytes += value_memory_bytes(table_random(table, &random), WEIGHED_MEMBERS);
    return bytes / WEIGHED_KEYS * table->count + table_overhead_bytes(table);
}

void moment_before_flush(struct moment *moment, unsigned database)
{
    unsigned number = moment->numbers[database];
    if (number == NO_DATABASE)
        return;
    struct source *source = &moment->sources[number];
    struct table *keys = &moment->store->databases[database].keys;
    source->flushed = memory_allocate(sizeof *keys);
    table_init(source->flushed, keys->heap, keys->seed);
    if (!moment->is_abandoned) {
        *source->flushed = *keys;
        table_init(keys, keys->heap, keys->seed);
        source->flushed_bytes = estimate_bytes(source->flushed);
        moment->held_bytes += source->flushed_bytes;
    }
    source->database = moment->numbers[database] = NO_DATABASE;
}

void moment_swap(struct moment *moment, unsigned first, unsigned second)
{
    unsigned *numbers = moment->numbers;
    unsigned held = numbers[first];
    numbers[first] = numbers[second];
    numbers[second] = held;
    if (numbers[first] != NO_DATABASE)
        moment->sources[numbers[first]].database = first;
    if (numbers[second] != NO_DATABASE)
        moment->sources[numbers[second]].database = second;
}

/* The cursor */

static void yield_batch(struct moment *moment)
{
    for (size_t i = 0; i < moment->batch_count; i++)
        yield(moment, moment->current, moment->batch[i]);
    moment->batch_count = 0;
}

static void add_to_batch(struct moment *moment, const struct entry *entry)
{
    if (moment->batch_count == BATCH_ENTRIES)
        yield_batch(moment);
    moment->batch[moment->batch_count++] = entry;
    size_t size = entry_size(entry);
    for (size_t offset = MIN(size, PREFETCHED_BYTES); offset > LINE_BYTES; offset -= LINE_BYTES)
        prefetch_line((const char *)entry + offset - 1);
    moment->step_bytes += entry->indirect ? STEP_BYTES / 4 : size;
}

static void visit(void *context, struct entry *entry)
{
    struct moment *moment = context;
    unsigned number = moment->current;
    if (moment->checks_hashes &&
        has_passed(moment, number, table_hash(table_of(moment, number), entry_key(entry))))
        return;
    if (entry->is_exception) {
        entry->is_exception = false;
    } else if (!moment->is_abandoned && is_large(entry)) {
        entry->is_exception = moment->has_marked = true;
        line_up(moment, number, entry_key(entry));
    } else {
        add_to_batch(moment, entry);
    }
}

static void advance_cursor(struct moment *moment)
{
    const struct table *table = table_of(moment, moment->current);
    uint64_t *cursor = &moment->sources[moment->current].cursor;
    moment->step_bytes = 0;
    for (size_t i = 0; i < STEP_SCANS && *cursor != CURSOR_DONE &&
                       moment->step_bytes < STEP_BYTES && TAILQ_EMPTY(&moment->named);
         i++) {
        /* A table that has shrunk since the last step shows some entries a second time. */
        moment->checks_hashes = i == 0;
        uint64_t next = table_scan(table, *cursor, visit, moment);
        *cursor = next != 0 ? next : CURSOR_DONE;
    }
    yield_batch(moment);
}

static void release_flushed(struct moment *moment, struct source *source)
{
    if (source->flushed != NULL)
        reclaim_table(moment->store->reclaimer, source->flushed);
    moment->held_bytes -= source->flushed_bytes;
    source->flushed_bytes = 0;
}

static void end_source(struct moment *moment)
{
    struct source *source = &moment->sources[moment->current++];
    release_flushed(moment, source);
    free(source->flushed);
    if (source->database != NO_DATABASE)
        moment->numbers[source->database] = NO_DATABASE;
}

bool moment_step(struct store *store)
{
    struct moment *moment = store->moment;
    if (moment->under_way == NULL)
        moment->under_way = next_in_line(moment);
    if (moment->under_way != NULL) {
        continue_under_way(moment);
        return true;
    }
    while (moment->current < store->database_count &&
           moment->sources[moment->current].cursor == CURSOR_DONE)
        end_source(moment);
    if (moment->current == store->database_count || (moment->is_abandoned && !moment->has_marked)) {
        moment_destroy(moment);
        return false;
    }
    advance_cursor(moment);
    return true;
}

void moment_abandon(struct store *store)
{
    struct moment *moment = store->moment;
    moment->is_abandoned = true;
    for (unsigned i = moment->current; i < store->database_count; i++)
        release_flushed(moment, &moment->sources[i]);
}

void moment_destroy(struct moment *moment)
{
    if (moment->under_way != NULL)
        end_under_way(moment);
    for (struct large *large; (large = next_in_line(moment)) != NULL;)
        free_large(moment, large);
    while (moment->current < moment->store->database_count)
        end_source(moment);
    moment->store->moment = NULL;
    store_unobserve(moment->store, &moment->observer);
    free(moment->sources);
    free(moment->numbers);
    free(moment);
}
