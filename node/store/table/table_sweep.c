/* Going round a table in the order of its memory, for eviction. */
#include "node/store/heap/prefetch.h"
#include "node/store/table/segment.h"

#include <sys/param.h>

static size_t group_end(struct route route, size_t group)
{
    return MIN((group + 1) * GROUP_BUCKETS, route.bucket_count);
}

static size_t take_group(const struct heap *heap, struct route route, size_t group,
                         struct entry **entries)
{
    size_t count = 0;
    for (size_t index = group * GROUP_BUCKETS; index < group_end(route, group); index++) {
        const struct bucket *bucket = &route_segment(route)->buckets[index];
        prefetch_line(bucket + 2 * (size_t)GROUP_BUCKETS);
        for (unsigned slots = bucket_occupied(bucket); slots != 0; count++) {
            entries[count] = bucket_entry(heap, bucket, slots_pop(&slots));
            prefetch_line(entries[count]);
        }
    }
    return count;
}

/* Also notes a group that has none left, so that the next round skips it. */
static size_t take_timed(const struct heap *heap, struct route route, size_t group,
                         struct entry **entries)
{
    size_t seen_count = take_group(heap, route, group, entries);
    size_t count = 0;
    for (size_t i = 0; i < seen_count; i++) {
        entries[count] = entries[i];
        count += entries[i]->has_deadline;
    }
    if (count == 0)
        route_segment(route)->timed_groups &= ~(1U << group);
    return count;
}

size_t table_sweep(struct table *table, uint64_t *cursor, bool only_timed,
                   struct entry *entries[TABLE_SWEEP_MAX])
{
    struct route route = table->routes[route_index(table, *cursor)];
    size_t group = route_home(route, route_tag(route, *cursor)) / GROUP_BUCKETS;
    if (only_timed) {
        uint32_t timed_ahead = route_segment(route)->timed_groups >> group;
        group += (size_t)__builtin_ctz(timed_ahead | 1U << SEGMENT_GROUPS);
    }
    *cursor = route_first_hash(route, *cursor, group_end(route, group));
    if (group * GROUP_BUCKETS >= route.bucket_count)
        return 0;
    return only_timed ? take_timed(table->heap, route, group, entries)
                      : take_group(table->heap, route, group, entries);
}
