/* Going through a table's entries: by cursor, all at once, at random, and to free them. */
#include "node/store/table/hash_order.h"
#include "node/store/table/segment.h"

enum {
    CURSOR_SHIFT = 16,
    SCAN_BUCKETS_AHEAD = 3
};

static inline void prefetch_entries(const struct heap *heap, const struct bucket *bucket)
{
    for (unsigned slots = bucket_occupied(bucket); slots != 0;) {
        const char *entry = (const char *)bucket_entry(heap, bucket, slots_pop(&slots));
        prefetch_line(entry);
        prefetch_line(entry + 63);
    }
}

/* Visits what is left of the cursor's bucket, but no tag from tag_limit on. */
static inline uint64_t scan_bucket(const struct table *table, uint64_t cursor, uint64_t tag_limit,
                                   entry_fn *visit, void *context)
{
    uint64_t position = cursor << CURSOR_SHIFT;
    struct route route = table->routes[route_index(table, position)];
    const struct bucket *buckets = route_segment(route)->buckets;
    uint16_t first_tag = route_tag(route, position);
    size_t home = route_home(route, first_tag);
    uint64_t end_tag = route_first_tag(route, home + 1);
    end_tag = end_tag < tag_limit ? end_tag : tag_limit;
    if (home + SCAN_BUCKETS_AHEAD < route.bucket_count)
        prefetch_entries(table->heap, &buckets[home + SCAN_BUCKETS_AHEAD]);

    size_t index = home;
    do {
        unsigned slots = bucket_between(&buckets[index], first_tag, (uint16_t)(end_tag - 1));
        while (slots != 0)
            visit(context, bucket_entry(table->heap, &buckets[index], slots_pop(&slots)));
        if (buckets[index].passed_count == 0)
            break;
        index = route_next(route, index);
    } while (index != home);

    /* Past the last bucket the sum carries into the next prefix, and past the last prefix to 0. */
    uint64_t prefix = position & ~(UINT64_MAX >> route.depth);
    return (prefix + (end_tag << (48 - route.depth))) >> CURSOR_SHIFT;
}

uint64_t table_scan(const struct table *table, uint64_t cursor, entry_fn *visit, void *context)
{
    return table->count > 0 ? scan_bucket(table, cursor, TAG_END, visit, context) : 0;
}

uint64_t table_scan_one(const struct table *table, uint64_t cursor, entry_fn *visit, void *context)
{
    if (table->count == 0)
        return 0;
    uint64_t position = cursor << CURSOR_SHIFT;
    struct route route = table->routes[route_index(table, position)];
    uint16_t first_tag = route_tag(route, position);
    uint64_t least_tag = TAG_END - 1;
    const struct bucket *buckets = route_segment(route)->buckets;
    for (const struct bucket *each = buckets; each < buckets + route.bucket_count; each++) {
        for (unsigned slots = bucket_between(each, first_tag, (uint16_t)least_tag); slots != 0;) {
            uint16_t tag = each->tags[slots_pop(&slots)];
            least_tag = tag < least_tag ? tag : least_tag;
        }
    }
    return scan_bucket(table, cursor, least_tag + 1, visit, context);
}

uint64_t table_scan_to_round_cursor(const struct table *table, uint64_t cursor, entry_fn *visit,
                                    void *context)
{
    if (table->count == 0)
        return 0;
    uint64_t position = cursor << CURSOR_SHIFT;
    struct route route = table->routes[route_index(table, position)];
    /* Cuts the segment into equal parts, a power of two of them and more than it has buckets. */
    unsigned part_bits = 32 - (unsigned)__builtin_clz(route.bucket_count);
    uint64_t tag_limit = (route_tag(route, position) | ((TAG_END >> part_bits) - 1)) + 1;
    while (cursor << CURSOR_SHIFT << route.depth << part_bits != 0)
        cursor = scan_bucket(table, cursor, tag_limit, visit, context);
    return cursor;
}

uint64_t table_cursor_mirrored(uint64_t cursor)
{
    uint64_t bits = __builtin_bswap64(cursor << CURSOR_SHIFT);
    bits = (bits & 0x0f0f0f0f0f0f0f0f) << 4 | (bits >> 4 & 0x0f0f0f0f0f0f0f0f);
    bits = (bits & 0x3333333333333333) << 2 | (bits >> 2 & 0x3333333333333333);
    return (bits & 0x5555555555555555) << 1 | (bits >> 1 & 0x5555555555555555);
}

bool table_scan_has_passed(uint64_t cursor, uint64_t hash)
{
    return hash >> CURSOR_SHIFT < cursor;
}

static void visit_segment(const struct heap *heap, struct route route, entry_fn *visit,
                          void *context)
{
    const struct bucket *buckets = route_segment(route)->buckets;
    for (size_t index = 0; index < route.bucket_count; index++) {
        if (index + SCAN_BUCKETS_AHEAD < route.bucket_count)
            prefetch_entries(heap, &buckets[index + SCAN_BUCKETS_AHEAD]);
        for (unsigned slots = bucket_occupied(&buckets[index]); slots != 0;)
            visit(context, bucket_entry(heap, &buckets[index], slots_pop(&slots)));
    }
}

static size_t route_count(const struct table *table)
{
    return table->routes != NULL ? (size_t)1 << table->depth : 0;
}

void table_each(const struct table *table, entry_fn *visit, void *context)
{
    for (size_t i = 0; i < route_count(table); i += route_span(table, table->routes[i]))
        visit_segment(table->heap, table->routes[i], visit, context);
}

size_t table_overhead_bytes(const struct table *table)
{
    return route_count(table) * sizeof(struct route) + table->bounds.node_count * sizeof(int64_t) +
           table->segment_bytes;
}

struct entry *table_random(const struct table *table, struct random *random)
{
    while (table->count > 0) {
        uint64_t bits = random_next(random);
        struct route route = table->routes[route_index(table, hash_skewed(bits))];
        const struct bucket *bucket =
            &route_segment(route)->buckets[route_home(route, (uint16_t)bits)];
        unsigned slot = (unsigned)(uint16_t)(bits >> 16) * BUCKET_SLOTS >> 16;
        if (bucket->tags[slot] != 0)
            return bucket_entry(table->heap, bucket, slot);
    }
    return NULL;
}

bool table_release(struct table *table, entry_fn *release, void *context, size_t *steps)
{
    while (table->released_routes < route_count(table)) {
        if (*steps == 0)
            return false;
        struct route route = table->routes[table->released_routes];
        size_t count = route_segment(route)->count;
        if (count > 0)
            visit_segment(table->heap, route, release, context);
        segment_free(table->heap, route);
        table->released_routes += route_span(table, route);
        table->count -= count;
        *steps -= count < *steps ? count : *steps;
    }
    table_free_directory(table);
    return true;
}
