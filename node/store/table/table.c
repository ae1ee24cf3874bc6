#include "node/store/table/hash_order.h"
#include "node/store/table/segment.h"

#include <assert.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    PREFETCHED_BUCKETS_MAX = 8
};

static_assert(TABLE_GUESSES_MAX <= 32, "a set of guesses fits a word");

void table_init(struct table *table, struct heap *heap, uint64_t seed)
{
    *table = (struct table){.heap = heap, .seed = seed};
}

static inline __attribute__((always_inline)) uint64_t hash_key(struct slice key, uint64_t seed)
{
    return hash_skewed(XXH3_64bits_withSeed(key.data, key.len, seed));
}

uint64_t table_hash(const struct table *table, struct slice key)
{
    return hash_key(key, table->seed);
}

struct entry *table_find(const struct table *table, struct slice key, uint64_t hash)
{
    if (table->count == 0)
        return NULL;
    struct route route = table->routes[route_index(table, hash)];
    uint16_t tag = route_tag(route, hash);
    size_t home = route_home(route, tag);
    size_t index = home;
    do {
        const struct bucket *bucket = &route_segment(route)->buckets[index];
        for (unsigned slots = bucket_matches(bucket, tag); slots != 0;) {
            struct entry *entry = bucket_entry(table->heap, bucket, slots_pop(&slots));
            if (entry_has_key(entry, key))
                return entry;
        }
        if ((bucket->passed_filter & tag_filter_bit(tag)) == 0)
            break;
        index = route_next(route, index);
    } while (index != home);
    return NULL;
}

void table_prefetch_bucket(const struct table *table, uint64_t hash)
{
    if (table->count == 0)
        return;
    struct route route = table->routes[route_index(table, hash)];
    const struct bucket *home =
        &route_segment(route)->buckets[route_home(route, route_tag(route, hash))];
    prefetch_line(home);
    prefetch_line(home + 1);
}

static inline void prefetch_two_lines(const void *start)
{
    prefetch_line(start);
    prefetch_line((const char *)start + 63);
}

struct entry *table_prefetch_entry(const struct table *table, uint64_t hash)
{
    if (table->count == 0)
        return NULL;
    struct route route = table->routes[route_index(table, hash)];
    uint16_t tag = route_tag(route, hash);
    size_t index = route_home(route, tag);
    const struct bucket *bucket = &route_segment(route)->buckets[index];
    unsigned slots = bucket_matches(bucket, tag);
    for (unsigned left = PREFETCHED_BUCKETS_MAX; slots == 0; slots = bucket_matches(bucket, tag)) {
        if ((bucket->passed_filter & tag_filter_bit(tag)) == 0 || --left == 0) {
            /* An insert may follow, and counts itself in the segment. */
            prefetch_line(route_segment(route));
            prefetch_line(bucket + 2);
            return NULL;
        }
        index = route_next(route, index);
        bucket = &route_segment(route)->buckets[index];
    }
    struct entry *entry = bucket_entry(table->heap, bucket, slots_pop(&slots));
    prefetch_two_lines(entry);
    return entry;
}

/* A prefetch holds up the instructions behind it until its address is translated. So each round of
 * them has a loop with nothing else in it, and all their walks of the page tables overlap. */
__attribute__((flatten)) void table_guess_all(struct table_guess *guesses, size_t count)
{
    static const struct bucket EMPTY[2];
    const struct bucket *homes[TABLE_GUESSES_MAX];
    const void *next_reads[TABLE_GUESSES_MAX];
    uint16_t tags[TABLE_GUESSES_MAX];
    for (size_t i = 0; i < count; i++) {
        const struct table *table = guesses[i].table;
        guesses[i].hash = hash_key(guesses[i].key, table->seed);
        if (table->count > 0)
            prefetch_line(&table->routes[route_index(table, guesses[i].hash)]);
    }
    for (size_t i = 0; i < count; i++) {
        const struct table *table = guesses[i].table;
        if (table->count == 0) {
            homes[i] = EMPTY;
            tags[i] = 1;
            continue;
        }
        struct route route = table->routes[route_index(table, guesses[i].hash)];
        tags[i] = route_tag(route, guesses[i].hash);
        homes[i] = &route_segment(route)->buckets[route_home(route, tags[i])];
    }
    for (size_t i = 0; i < count; i++)
        prefetch_line(homes[i]);

    unsigned not_at_home = 0;
    for (size_t i = 0; i < count; i++) {
        unsigned slots = bucket_matches(homes[i], tags[i]);
        if (slots != 0) {
            guesses[i].entry = bucket_entry(guesses[i].table->heap, homes[i], slots_pop(&slots));
            next_reads[i] = guesses[i].entry;
        } else {
            not_at_home |= 1U << i;
            next_reads[i] = homes[i] + 1;
        }
    }
    for (size_t i = 0; i < count; i++)
        prefetch_two_lines(next_reads[i]);
    while (not_at_home != 0) {
        struct table_guess *guess = &guesses[slots_pop(&not_at_home)];
        guess->entry = table_prefetch_entry(guess->table, guess->hash);
    }
}

static inline void put(struct table *table, size_t index, struct place place,
                       const struct entry *entry)
{
    if (segment_put(route_segment(table->routes[index]), place, entry))
        min_tree_lower(&table->bounds, route_first_index(table, index), entry_alarm(entry));
}

void table_insert(struct table *table, uint64_t hash, struct entry *entry)
{
    while (table->routes == NULL || segment_is_full(table->routes[route_index(table, hash)]))
        table_make_room(table, hash);
    size_t index = route_index(table, hash);
    struct route route = table->routes[index];
    put(table, index, segment_add(route, route_tag(route, hash)), entry);
    table->count++;
}

/* The entry must be in the table. */
static inline struct place place_of(const struct table *table, uint64_t hash,
                                    const struct entry *entry)
{
    struct route route = table->routes[route_index(table, hash)];
    uint16_t tag = route_tag(route, hash);
    for (size_t index = route_home(route, tag);; index = route_next(route, index)) {
        const struct bucket *bucket = &route_segment(route)->buckets[index];
        for (unsigned slots = bucket_matches(bucket, tag); slots != 0;) {
            unsigned slot = slots_pop(&slots);
            if (bucket_entry(table->heap, bucket, slot) == entry)
                return (struct place){index, slot};
        }
        assert(bucket->passed_count > 0);
    }
}

void table_remove(struct table *table, uint64_t hash, const struct entry *entry)
{
    struct route route = table->routes[route_index(table, hash)];
    segment_remove(route, place_of(table, hash, entry));
    table->count--;
    if (segment_is_sparse(route))
        table_shrink(table, hash);
}

void table_update(struct table *table, uint64_t hash, const struct entry *old, struct entry *entry)
{
    put(table, route_index(table, hash), place_of(table, hash, old), entry);
}

static __attribute__((noinline)) struct entry *move_to_fit(struct table *table, uint64_t hash,
                                                           struct entry *entry, size_t value_len,
                                                           int64_t deadline_ms, size_t kept_len)
{
    struct place place = place_of(table, hash, entry);
    entry = entry_reshape(table->heap, entry, value_len, deadline_ms, kept_len);
    put(table, route_index(table, hash), place, entry);
    return entry;
}

struct entry *table_reshape(struct table *table, uint64_t hash, struct entry *entry,
                            size_t value_len, int64_t deadline_ms, size_t kept_len)
{
    assert(!entry->timed_members || kept_len >= sizeof(int64_t));
    bool is_earlier = deadline_ms < entry_deadline(entry);
    if (!entry_reshape_in_place(entry, value_len, deadline_ms))
        return move_to_fit(table, hash, entry, value_len, deadline_ms, kept_len);
    if (is_earlier)
        table_update(table, hash, entry, entry);
    return entry;
}
