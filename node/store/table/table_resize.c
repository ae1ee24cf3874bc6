/* Growing, splitting, shrinking and merging a table's segments and directory. */
#include "node/store/table/hash_order.h"
#include "node/store/table/segment.h"

#include <assert.h>
#include <sys/param.h>

enum {
    /* A segment that would need more buckets than this to grow is split. */
    SPLIT_BUCKETS = SEGMENT_GROUPS * GROUP_BUCKETS * 9 / 10,
    MERGED_COUNT_MAX = 450,
    RESERVED_COUNT_MAX = 520, /* on average; the densest get half as many again */
    RELOCATED_BYTES_PER_STEP = 512,
    DEPTH_MAX = 32,
};

static void install(struct table *table, size_t first_index, struct route route)
{
    for (size_t i = 0; i < route_span(table, route); i++)
        table->routes[first_index + i] = route;
    min_tree_set(&table->bounds, first_index, segment_bound(route_segment(route)));
    table->deepest_count += route.depth == table->depth;
    table->segment_bytes += heap_rounded_size(segment_size(route));
}

static void retire(struct table *table, struct route route)
{
    table->deepest_count -= route.depth == table->depth;
    table->segment_bytes -= heap_rounded_size(segment_size(route));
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
    uint64_t first_hash = 0;
    for (size_t index = 0; index < (size_t)1 << depth; index++) {
        uint64_t last_hash = first_hash | UINT64_MAX >> depth;
        uint64_t share = hash_evened(last_hash) - hash_evened(first_hash);
        struct filling empty;
        filling_start(&empty, table->heap, depth, fraction_product(count, share) + 1);
        install(table, index, filling_finish(&empty, false));
        first_hash = last_hash + 1;
    }
}

static bool may_have_deadlines(struct route route)
{
    unsigned group_count = (route.bucket_count + GROUP_BUCKETS - 1U) / GROUP_BUCKETS;
    return route_segment(route)->timed_groups % (1U << group_count) != 0;
}

/* Into a segment of the same depth, or one less, where top_bit leads the tags. Each entry takes
 * its old bucket's bound along, so that no entry is read. */
static inline void move_entries(struct route from, struct filling *to, uint16_t top_bit)
{
    unsigned shift = from.depth - to->route.depth;
    for (size_t index = 0; index < from.bucket_count; index++) {
        const struct bucket *bucket = &route_segment(from)->buckets[index];
        int64_t bound_ms = bucket_bound(bucket);
        for (unsigned slots = bucket_occupied(bucket); slots != 0;) {
            unsigned slot = slots_pop(&slots);
            uint16_t tag = (uint16_t)(bucket->tags[slot] >> shift | top_bit);
            filling_add(to, tag + (tag == 0), bucket_ref(bucket, slot), bound_ms);
        }
    }
}

static void refit(struct table *table, size_t first_index)
{
    struct route old = table->routes[first_index];
    struct filling fitted;
    filling_start(&fitted, table->heap, old.depth, route_segment(old)->count + 1);
    move_entries(old, &fitted, 0);
    install(table, first_index, filling_finish(&fitted, may_have_deadlines(old)));
    retire(table, old);
}

static void split(struct table *table, uint64_t hash)
{
    struct route old = table->routes[route_index(table, hash)];
    assert(old.depth < DEPTH_MAX);
    if (old.depth == table->depth)
        resize_directory(table, table->depth + 1);

    const struct segment *segment = route_segment(old);
    size_t upper_count = 0;
    for (size_t index = 0; index < old.bucket_count; index++) {
        bucket_prefetch_entries(table->heap, &segment->buckets[index]);
        for (size_t slot = 0; slot < BUCKET_SLOTS; slot++)
            upper_count += segment->buckets[index].tags[slot] >> 15;
    }
    struct filling halves[2];
    filling_start(&halves[0], table->heap, old.depth + 1U, segment->count - upper_count);
    filling_start(&halves[1], table->heap, old.depth + 1U, upper_count);
    for (size_t index = 0; index < old.bucket_count; index++) {
        const struct bucket *bucket = &segment->buckets[index];
        for (unsigned slots = bucket_occupied(bucket); slots != 0;) {
            unsigned slot = slots_pop(&slots);
            const struct entry *entry = bucket_entry(table->heap, bucket, slot);
            struct filling *half = &halves[bucket->tags[slot] >> 15];
            uint16_t tag = route_tag(half->route, table_hash(table, entry_key(entry)));
            filling_add(half, tag, bucket_ref(bucket, slot), entry_alarm(entry));
        }
    }
    size_t first_index = route_first_index(table, route_index(table, hash));
    for (size_t i = 0; i < COUNT_OF(halves); i++)
        install(table, first_index + i * route_span(table, halves[i].route),
                filling_finish(&halves[i], may_have_deadlines(old)));
    retire(table, old);
}

void table_make_room(struct table *table, uint64_t hash)
{
    if (table->routes == NULL) {
        table_reserve(table, 1);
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

    struct filling filling;
    filling_start(&filling, table->heap, own.depth - 1U, count);
    move_entries(lower, &filling, 0);
    move_entries(upper, &filling, 0x8000);
    struct route merged =
        filling_finish(&filling, may_have_deadlines(lower) || may_have_deadlines(upper));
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

static void relocate_segment(struct table *table, size_t first_index)
{
    struct route route = table->routes[first_index];
    route.address =
        (uintptr_t)heap_relocate(table->heap, route_segment(route), segment_size(route));
    for (size_t i = 0; i < route_span(table, route); i++)
        table->routes[first_index + i] = route;
}

/* Returns its cost in steps. */
static size_t relocate_entries(struct heap *heap, struct bucket *bucket, relocate_fn *visit,
                               void *context)
{
    uint64_t earlier_bytes = heap_relocated_bytes(heap);
    size_t count = 0;
    for (unsigned slots = bucket_occupied(bucket); slots != 0; count++) {
        unsigned slot = slots_pop(&slots);
        bucket_set_ref(bucket, slot, entry_ref(visit(context, bucket_entry(heap, bucket, slot))));
    }
    return count + (heap_relocated_bytes(heap) - earlier_bytes) / RELOCATED_BYTES_PER_STEP;
}

uint64_t table_compact(struct table *table, uint64_t cursor, relocate_fn *visit, void *context,
                       size_t *steps)
{
    if (table->count == 0)
        return 0;
    if (cursor == 0)
        relocate_directory(table);
    size_t first_index = route_first_index(table, route_index(table, cursor));
    size_t index =
        route_home(table->routes[first_index], route_tag(table->routes[first_index], cursor));
    if (index == 0)
        relocate_segment(table, first_index);
    struct route route = table->routes[first_index];
    struct bucket *buckets = route_segment(route)->buckets;
    do {
        if (index + 2 < route.bucket_count)
            bucket_prefetch_entries(table->heap, &buckets[index + 2]);
        size_t cost = relocate_entries(table->heap, &buckets[index], visit, context);
        *steps -= MIN(cost, *steps);
    } while (++index<route.bucket_count && * steps> 0);
    return route_first_hash(route, cursor, index);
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
