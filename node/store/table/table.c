#include "node/store/table/segment.h"

#include <assert.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

void table_init(struct table *table, struct heap *heap, uint64_t seed)
{
    *table = (struct table){.heap = heap, .seed = seed};
}

uint64_t table_hash(const struct table *table, struct slice key)
{
    return XXH3_64bits_withSeed(key.data, key.len, table->seed);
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
            struct entry *entry = bucket_entry(bucket, slots_pop(&slots));
            if (slice_equal(entry_key(entry), key))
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

const struct entry *table_prefetch_entry(const struct table *table, uint64_t hash)
{
    if (table->count == 0)
        return NULL;
    struct route route = table->routes[route_index(table, hash)];
    uint16_t tag = route_tag(route, hash);
    size_t home = route_home(route, tag);
    const struct bucket *bucket = &route_segment(route)->buckets[home];
    unsigned slots = bucket_matches(bucket, tag);
    if (slots == 0) {
        bucket = &route_segment(route)->buckets[route_next(route, home)];
        slots = bucket_matches(bucket, tag);
    }
    if (slots == 0) {
        /* An insert may follow, and counts itself in the segment. */
        prefetch_line(route_segment(route));
        prefetch_line(bucket + 1);
        return NULL;
    }
    const struct entry *entry = bucket_entry(bucket, slots_pop(&slots));
    prefetch_line(entry);
    prefetch_line((const char *)entry + 63);
    return entry;
}

void table_insert(struct table *table, uint64_t hash, struct entry *entry)
{
    while (table->routes == NULL || segment_is_full(table->routes[route_index(table, hash)]))
        table_make_room(table, hash);
    size_t index = route_index(table, hash);
    struct route route = table->routes[index];
    int64_t alarm_ms = entry_alarm(entry);
    if (segment_add(route, route_tag(route, hash), entry, alarm_ms))
        min_tree_lower(&table->bounds, route_first_index(table, index), alarm_ms);
    table->count++;
}

struct place {
    size_t bucket;
    unsigned slot;
};

/* The entry must be in the segment. */
static inline struct place place_of(struct route route, uint16_t tag, const struct entry *entry)
{
    for (size_t index = route_home(route, tag);; index = route_next(route, index)) {
        const struct bucket *bucket = &route_segment(route)->buckets[index];
        for (unsigned slots = bucket_matches(bucket, tag); slots != 0;) {
            unsigned slot = slots_pop(&slots);
            if (bucket_entry(bucket, slot) == entry)
                return (struct place){index, slot};
        }
        assert(bucket->passed_count > 0);
    }
}

void table_remove(struct table *table, uint64_t hash, const struct entry *entry)
{
    struct route route = table->routes[route_index(table, hash)];
    struct segment *segment = route_segment(route);
    uint16_t tag = route_tag(route, hash);
    struct place place = place_of(route, tag, entry);
    segment->buckets[place.bucket].tags[place.slot] = 0;
    for (size_t index = route_home(route, tag); index != place.bucket;
         index = route_next(route, index)) {
        struct bucket *passed = &segment->buckets[index];
        if (passed->passed_count < UINT8_MAX && --passed->passed_count == 0)
            passed->passed_filter = 0;
    }
    segment->count--;
    table->count--;
    if (segment_is_sparse(route))
        table_shrink(table, hash);
}

void table_update(struct table *table, uint64_t hash, const struct entry *old, struct entry *entry)
{
    size_t index = route_index(table, hash);
    struct route route = table->routes[index];
    struct segment *segment = route_segment(route);
    struct place place = place_of(route, route_tag(route, hash), old);
    uint48_store(segment->buckets[place.bucket].entries[place.slot], (uintptr_t)entry);
    int64_t alarm_ms = entry_alarm(entry);
    if (segment_lower_bound(segment, place.bucket, alarm_ms))
        min_tree_lower(&table->bounds, route_first_index(table, index), alarm_ms);
}

struct entry *table_reshape(struct table *table, uint64_t hash, struct entry *entry,
                            size_t value_len, int64_t deadline_ms, size_t kept_len)
{
    assert(!entry->timed_members || kept_len >= sizeof(int64_t));
    bool is_earlier = deadline_ms < entry_deadline(entry);
    struct entry *reshaped = entry_reshape(table->heap, entry, value_len, deadline_ms, kept_len);
    if (reshaped != entry || is_earlier)
        table_update(table, hash, entry, reshaped);
    return reshaped;
}
