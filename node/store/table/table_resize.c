/* Growing, splitting, shrinking and merging a table's segments and directory. */
#include "node/store/table/segment.h"

#include <assert.h>

enum {
    /* A segment that would need more buckets than this to grow is split. */
    SPLIT_BUCKETS = SEGMENT_GROUPS * GROUP_BUCKETS * 9 / 10,
    MERGED_COUNT_MAX = 300,
    RESERVED_COUNT_MAX = 2 * MERGED_COUNT_MAX,
    DEPTH_MAX = 32,
};

static void install(struct table *table, size_t first_index, struct route route)
{
    for (size_t i = 0; i < route_span(table, route); i++)
        table->routes[first_index + i] = route;
    min_tree_set(&table->bounds, first_index, segment_bound(route_segment(route)));
    table->deepest_count += route.depth == table->depth;
}

static void retire(struct table *table, struct route route)
{
    table->deepest_count -= route.depth == table->depth;
    segment_free(table->heap, route);
}

void table_free_directory(struct table *table)
{
    heap_free(table->heap, table->routes, sizeof(struct route) << table->depth);
    min_tree_free(&table->bounds, table->heap);
    table_init(table, table->heap, table->seed);
}

static void resize_directory(struct table *table, unsigned depth)
{
    struct table old = *table;
    table->depth = depth;
    table->deepest_count = 0;
    table->routes = heap_allocate(table->heap, sizeof(struct route) << depth);
    min_tree_init(&table->bounds, table->heap, (size_t)1 << depth);
    if (old.routes == NULL)
        return;
    /* Reads no segment: that would be a cache miss for each. */
    for (size_t index = 0; index < (size_t)1 << old.depth;) {
        struct route route = old.routes[index];
        size_t first_index = index << depth >> old.depth;
        for (size_t i = 0; i < route_span(table, route); i++)
            table->routes[first_index + i] = route;
        min_tree_lower(&table->bounds, first_index, min_tree_leaf(&old.bounds, index));
        table->deepest_count += route.depth == depth;
        index += route_span(&old, route);
    }
    table_free_directory(&old);
}

void table_reserve(struct table *table, size_t count)
{
    unsigned depth = 0;
    while (count >> depth > RESERVED_COUNT_MAX)
        depth++;
    resize_directory(table, depth);
    for (size_t index = 0; index < (size_t)1 << depth; index++)
        install(table, index, segment_create(table->heap, depth, count >> depth));
}

/* Into a segment of the same depth, or one less, where top_bit leads the tags. Each entry takes
 * its old bucket's bound along, so that no entry is read. */
static void move_entries(struct route from, struct route to, uint16_t top_bit)
{
    unsigned shift = from.depth - to.depth;
    for (size_t index = 0; index < from.bucket_count; index++) {
        const struct bucket *bucket = &route_segment(from)->buckets[index];
        int64_t bound_ms = bucket_bound(bucket);
        for (unsigned slots = bucket_occupied(bucket); slots != 0;) {
            unsigned slot = slots_pop(&slots);
            uint16_t tag = (uint16_t)(bucket->tags[slot] >> shift | top_bit);
            segment_add(to, tag + (tag == 0), bucket_entry(bucket, slot), bound_ms);
        }
    }
}

static void refit(struct table *table, size_t first_index)
{
    struct route old = table->routes[first_index];
    struct route fitted = segment_create(table->heap, old.depth, route_segment(old)->count + 1);
    move_entries(old, fitted, 0);
    retire(table, old);
    install(table, first_index, fitted);
}

static void split(struct table *table, uint64_t hash)
{
    struct route old = table->routes[route_index(table, hash)];
    assert(old.depth < DEPTH_MAX);
    segment_prefetch_entries(old);
    if (old.depth == table->depth)
        resize_directory(table, table->depth + 1);

    const struct segment *segment = route_segment(old);
    size_t upper_count = 0;
    for (size_t index = 0; index < old.bucket_count; index++) {
        for (size_t slot = 0; slot < BUCKET_SLOTS; slot++)
            upper_count += segment->buckets[index].tags[slot] >> 15;
    }
    struct route halves[] = {
        segment_create(table->heap, old.depth + 1U, segment->count - upper_count),
        segment_create(table->heap, old.depth + 1U, upper_count),
    };
    for (size_t index = 0; index < old.bucket_count; index++) {
        const struct bucket *bucket = &segment->buckets[index];
        for (unsigned slots = bucket_occupied(bucket); slots != 0;) {
            unsigned slot = slots_pop(&slots);
            struct entry *entry = bucket_entry(bucket, slot);
            struct route half = halves[bucket->tags[slot] >> 15];
            uint16_t tag = route_tag(half, table_hash(table, entry_key(entry)));
            segment_add(half, tag, entry, entry_alarm(entry));
        }
    }
    size_t first_index = route_first_index(table, route_index(table, hash));
    retire(table, old);
    install(table, first_index, halves[0]);
    install(table, first_index + route_span(table, halves[0]), halves[1]);
}

void table_make_room(struct table *table, uint64_t hash)
{
    if (table->routes == NULL) {
        resize_directory(table, 0);
        install(table, 0, segment_create(table->heap, 0, 1));
        return;
    }
    size_t index = route_index(table, hash);
    if (table->routes[index].bucket_count >= SPLIT_BUCKETS)
        split(table, hash);
    else
        refit(table, route_first_index(table, index));
}

static bool merge_with_sibling(struct table *table, size_t first_index)
{
    struct route own = table->routes[first_index];
    if (own.depth == 0)
        return false;
    size_t span = route_span(table, own);
    size_t lower_index = first_index & ~span;
    struct route lower = table->routes[lower_index];
    struct route upper = table->routes[lower_index + span];
    size_t count = route_segment(lower)->count + route_segment(upper)->count;
    if (lower.depth != upper.depth || count > MERGED_COUNT_MAX)
        return false;

    struct route merged = segment_create(table->heap, own.depth - 1U, count);
    move_entries(lower, merged, 0);
    move_entries(upper, merged, 0x8000);
    retire(table, lower);
    retire(table, upper);
    min_tree_set(&table->bounds, lower_index + span, NO_DEADLINE);
    install(table, lower_index, merged);
    if (table->deepest_count == 0)
        resize_directory(table, table->depth - 1);
    return true;
}

static void relocate_directory(struct table *table)
{
    struct min_tree *bounds = &table->bounds;
    table->routes = heap_relocate(table->heap, table->routes, sizeof(struct route) << table->depth);
    bounds->nodes = heap_relocate(table->heap, bounds->nodes, bounds->node_count * sizeof(int64_t));
}

uint64_t table_compact(struct table *table, uint64_t cursor, relocate_fn *visit, void *context,
                       size_t *steps)
{
    if (table->count == 0)
        return 0;
    if (cursor == 0)
        relocate_directory(table);
    size_t first_index = route_first_index(table, route_index(table, cursor));
    struct route route = table->routes[first_index];
    struct segment *segment = heap_relocate(table->heap, route_segment(route), segment_size(route));
    route.address = (uintptr_t)segment;
    for (size_t i = 0; i < route_span(table, route); i++)
        table->routes[first_index + i] = route;

    segment_prefetch_entries(route);
    for (size_t index = 0; index < route.bucket_count; index++) {
        struct bucket *bucket = &segment->buckets[index];
        for (unsigned slots = bucket_occupied(bucket); slots != 0;) {
            unsigned slot = slots_pop(&slots);
            uint48_store(bucket->entries[slot],
                         (uintptr_t)visit(context, bucket_entry(bucket, slot)));
        }
    }
    *steps -= segment->count < *steps ? segment->count : *steps;
    return (cursor | UINT64_MAX >> route.depth) + 1;
}

void table_shrink(struct table *table, uint64_t hash)
{
    bool merged = false;
    while (merge_with_sibling(table, route_first_index(table, route_index(table, hash))))
        merged = true;
    size_t first_index = route_first_index(table, route_index(table, hash));
    if (table->count == 0) {
        size_t steps = SIZE_MAX;
        table_release(table, NULL, NULL, &steps);
    } else if (!merged && table->routes[first_index].bucket_count > 2) {
        refit(table, first_index);
    }
}
