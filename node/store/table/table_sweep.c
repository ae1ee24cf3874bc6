/* Going round a table in the order of its memory, for eviction. */
#include "node/store/heap/prefetch.h"
#include "node/store/table/segment.h"

#include <sys/param.h>

static size_t group_end(struct route route, size_t group)
{
    return MIN((group + 1) * GROUP_BUCKETS, route.bucket_count);
}

static size_t take_group(struct route route, size_t group, struct entry **entries)
{
    size_t count = 0;
    for (size_t index = group * GROUP_BUCKETS; index < group_end(route, group); index++) {
        const struct bucket *bucket = &route_segment(route)->buckets[index];
        prefetch_line(bucket + 2 * (size_t)GROUP_BUCKETS);
        for (unsigned slots = bucket_occupied(bucket); slots != 0; count++) {
            entries[count] = bucket_entry(bucket, slots_pop(&slots));
            prefetch_line(entries[count]);
        }
    }
    return count;
}

/* Also raises the bounds that deleted entries left behind, so that the next round can skip more. */
static size_t take_timed(struct route route, size_t group, struct entry **entries)
{
    struct segment *segment = route_segment(route);
    if (segment->group_bounds[group] == NO_DEADLINE)
        return 0;
    size_t seen_count = take_group(route, group, entries);
    size_t count = 0;
    bool has_alarm = false;
    for (size_t i = 0; i < seen_count; i++) {
        has_alarm |= entries[i]->has_deadline || entries[i]->timed_members;
        entries[count] = entries[i];
        count += entries[i]->has_deadline;
    }
    if (!has_alarm) {
        segment->group_bounds[group] = NO_DEADLINE;
        for (size_t index = group * GROUP_BUCKETS; index < group_end(route, group); index++)
            bucket_set_bound(&segment->buckets[index], NO_DEADLINE);
    }
    return count;
}

size_t table_sweep(struct table *table, uint64_t *cursor, bool only_timed,
                   struct entry *entries[TABLE_SWEEP_MAX])
{
    size_t first_index = route_first_index(table, route_index(table, *cursor));
    struct route route = table->routes[first_index];
    uint64_t last_hash = *cursor | UINT64_MAX >> route.depth;
    if (only_timed && min_tree_leaf(&table->bounds, first_index) == NO_DEADLINE) {
        *cursor = last_hash + 1;
        return 0;
    }
    size_t group = route_home(route, route_tag(route, *cursor)) / GROUP_BUCKETS;
    size_t count =
        only_timed ? take_timed(route, group, entries) : take_group(route, group, entries);
    size_t end = group_end(route, group);
    if (end < route.bucket_count) {
        uint64_t next_tag = ((end << 16) + route.bucket_count - 1) / route.bucket_count;
        *cursor = (*cursor & ~(UINT64_MAX >> route.depth)) + (next_tag << (48 - route.depth));
        return count;
    }
    if (only_timed)
        min_tree_set(&table->bounds, first_index, segment_bound(route_segment(route)));
    *cursor = last_hash + 1;
    return count;
}
