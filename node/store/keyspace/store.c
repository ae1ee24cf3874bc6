#include "node/store/keyspace/store.h"

#include "node/store/keyspace/moment.h"
#include "node/store/keyspace/slot_state.h"
#include "node/store/keyspace/usage.h"
#include "node/store/keyspace/value.h"
#include "proto/memory.h"

enum {
    WORD_BITS = 64
};

static struct store *create_on(struct heap *heap, struct reclaimer *reclaimer, struct usage *usage,
                               unsigned database_count, uint64_t seed)
{
    struct store *store = memory_allocate(sizeof *store);
    *store = (struct store){
        .databases = memory_zeroed(database_count, sizeof(struct database)),
        .database_count = database_count,
        .used_bits = memory_zeroed(database_count / WORD_BITS + 1, sizeof(uint64_t)),
        .heap = heap,
        .seed = seed,
        .reclaimer = reclaimer,
        .usage = usage,
        .guess = &NO_GUESS,
    };
    for (unsigned i = 0; i < database_count; i++)
        table_init(&store->databases[i].keys, heap, seed);
    min_tree_init(&store->alarms, NULL, database_count);
    table_init(&store->functions, heap, seed);
    /* Through the hash, so that random replies do not give the seed away. */
    store->random.state = table_hash(&store->functions, SLICE("random"));
    return store;
}

struct store *store_create(unsigned database_count, uint64_t seed)
{
    struct heap *heap = heap_create();
    return create_on(heap, reclaimer_create(heap), usage_create(), database_count, seed);
}

struct store *store_create_staging(struct store *store)
{
    struct store *staging =
        create_on(store->heap, store->reclaimer, store->usage, store->database_count, store->seed);
    staging->is_staging = true;
    staging->loading = true;
    staging->now_ms = store->now_ms;
    return staging;
}

void store_init_aside(struct aside_store *aside, const struct store *store)
{
    *aside = (struct aside_store){.alarm_ms = NO_DEADLINE};
    table_init(&aside->database.keys, store->heap, store->seed);
    aside->store = *store;
    aside->store.databases = &aside->database;
    aside->store.database_count = 1;
    aside->store.key_count = aside->store.deadline_count = 0;
    aside->store.used_bits = &aside->used_bits;
    aside->store.alarms = (struct min_tree){.nodes = &aside->alarm_ms, .node_count = 1};
    aside->store.observers = NULL;
    aside->store.moment = NULL;
    aside->store.is_staging = true;
}

static void empty_database(struct store *store, unsigned index)
{
    struct database *database = &store->databases[index];
    store->entry_moves++;
    reclaim_table(store->reclaimer, &database->keys);
    *database = (struct database){.keys = database->keys};
    store_note_database(store, index);
}

void store_destroy(struct store *store)
{
    if (store->moment != NULL)
        moment_destroy(store->moment);
    for (unsigned i = 0; i < store->database_count; i++)
        empty_database(store, i);
    reclaim_table(store->reclaimer, &store->functions);
    slots_free(store);
    if (!store->is_staging) {
        reclaimer_destroy(store->reclaimer);
        usage_destroy(store->usage);
        heap_destroy(store->heap);
    }
    min_tree_free(&store->alarms, NULL);
    free(store->used_bits);
    free(store->databases);
    free(store);
}

void store_adopt(struct store *store, struct store *staging)
{
    for (unsigned i = 0; i < store->database_count; i++) {
        store_flush(store, i, false);
        struct database emptied = store->databases[i];
        store->databases[i] = staging->databases[i];
        staging->databases[i] = emptied;
        store->key_count += store->databases[i].keys.count;
        store->deadline_count += store->databases[i].deadline_count;
        store_note_database(store, i);
    }
    struct table old_functions = store->functions;
    store->functions = staging->functions;
    staging->functions = old_functions;
    store->functions_version++;
    slots_adopt(store, staging);
    store->generation++;
    store_destroy(staging);
}

void store_observe(struct store *store, struct store_observer *observer)
{
    struct store_observer **link = &store->observers;
    while (*link != NULL)
        link = &(*link)->next;
    observer->next = NULL;
    *link = observer;
}

void store_unobserve(struct store *store, struct store_observer *observer)
{
    struct store_observer **link = &store->observers;
    while (*link != observer)
        link = &(*link)->next;
    *link = observer->next;
}

void store_flush(struct store *store, unsigned database, bool ends_flush_all)
{
    size_t key_count = store->databases[database].keys.count;
    store->change_count += key_count;
    store->key_count -= key_count;
    store->deadline_count -= store->databases[database].deadline_count;
    if (store->moment != NULL)
        moment_before_flush(store->moment, database);
    empty_database(store, database);
    if (store->has_frozen_slots && database == 0)
        slots_after_flush(store);
    if (store->usage->model != NULL && store_key_count(store) == 0)
        usage_forget_evictions(store->usage);
    store_emit(store, &(struct change){
                          .kind = CHANGE_FLUSH, .database = database, .detail = ends_flush_all});
}

void store_swap(struct store *store, unsigned first, unsigned second)
{
    if (store->moment != NULL)
        moment_swap(store->moment, first, second);
    struct database held = store->databases[first];
    store->databases[first] = store->databases[second];
    store->databases[second] = held;
    store->entry_moves++;
    store_note_database(store, first);
    store_note_database(store, second);
    store_emit(store, &(struct change){.kind = CHANGE_SWAP, .database = first, .detail = second});
}

void store_set_function(struct store *store, struct slice name, struct slice source)
{
    uint64_t hash = table_hash(&store->functions, name);
    struct entry *old = table_find(&store->functions, name, hash);
    if (old != NULL)
        table_remove(&store->functions, hash, old);
    if (name.len == 0) {
        reclaim_table(store->reclaimer, &store->functions);
    } else if (source.len > 0) {
        struct entry *entry = entry_create(store->heap, name, source.len, NO_DEADLINE);
        slice_copy_to(entry_value_bytes(entry), source);
        table_insert(&store->functions, hash, entry);
    }
    store->functions_version++;
    store_emit(store, &(struct change){.kind = CHANGE_FUNCTIONS, .key = name, .value = source});
    if (old != NULL)
        entry_free(store->heap, old);
}

void store_note_database(struct store *store, unsigned database)
{
    const struct table *keys = &store->databases[database].keys;
    min_tree_set(&store->alarms, database, table_next_alarm(keys));
    uint64_t *word = &store->used_bits[database / WORD_BITS];
    uint64_t bit = UINT64_C(1) << database % WORD_BITS;
    *word = keys->count > 0 ? *word | bit : *word & ~bit;
}

unsigned store_next_used(const struct store *store, unsigned first)
{
    for (unsigned at = first; at < store->database_count; at += WORD_BITS - at % WORD_BITS) {
        uint64_t bits = store->used_bits[at / WORD_BITS] >> at % WORD_BITS;
        if (bits != 0)
            return at + (unsigned)__builtin_ctzll(bits);
    }
    return store->database_count;
}
