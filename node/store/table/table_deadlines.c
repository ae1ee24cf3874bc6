/* Finding due entries. Each bucket, each group of buckets and each segment keeps a lower bound of
 * the alarms in it. A delete or a later deadline leaves a bound too early, which costs one look. */
#include "node/store/table/hash_order.h"
#include "node/store/table/segment.h"

struct due_group {
    const struct heap *heap;
    size_t first_index;
    int64_t *bound;
    struct bucket *buckets;
    size_t bucket_count;
};

static struct due_group group_of(const struct table *table, size_t first_index, size_t group)
{
    struct route route = table->routes[first_index];
    struct segment *segment = route_segment(route);
    size_t left = route.bucket_count - group * GROUP_BUCKETS;
    return (struct due_group){table->heap, first_index, &segment->group_bounds[group],
                              &segment->buckets[group * GROUP_BUCKETS],
                              left < GROUP_BUCKETS ? left : GROUP_BUCKETS};
}

static size_t find_due_groups(const struct table *table, int64_t now_ms, struct due_group *groups)
{
    size_t segments[DUE_GROUPS_MAX];
    size_t segment_count = min_tree_below(&table->bounds, now_ms, segments, DUE_GROUPS_MAX);
    for (size_t i = 0; i < segment_count; i++) {
        const char *header = (const char *)route_segment(table->routes[segments[i]]);
        prefetch_line(header);
        prefetch_line(header + 64);
    }
    size_t count = 0;
    for (size_t i = 0; i < segment_count; i++) {
        const struct segment *segment = route_segment(table->routes[segments[i]]);
        for (size_t group = 0; group < SEGMENT_GROUPS && count < DUE_GROUPS_MAX; group++) {
            if (segment->group_bounds[group] >= now_ms)
                continue;
            groups[count] = group_of(table, segments[i], group);
            for (size_t bucket = 0; bucket < groups[count].bucket_count; bucket++)
                prefetch_line(&groups[count].buckets[bucket]);
            count++;
        }
    }
    return count;
}

static void prefetch_suspects(struct due_group group, int64_t now_ms)
{
    for (const struct bucket *bucket = group.buckets; bucket < group.buckets + group.bucket_count;
         bucket++) {
        if (bucket_bound(bucket) < now_ms)
            bucket_prefetch_entries(group.heap, bucket);
    }
}

static size_t take_from_bucket(const struct heap *heap, struct bucket *bucket, int64_t now_ms,
                               struct entry **due)
{
    size_t count = 0;
    int64_t bound_ms = NO_DEADLINE;
    for (unsigned slots = bucket_occupied(bucket); slots != 0;) {
        struct entry *entry = bucket_entry(heap, bucket, slots_pop(&slots));
        int64_t alarm_ms = entry_alarm(entry);
        if (alarm_ms < now_ms) {
            prefetch_line((const char *)entry + 32);
            due[count++] = entry;
        } else if (alarm_ms < bound_ms) {
            bound_ms = alarm_ms;
        }
    }
    bucket_set_bound(bucket, bound_ms);
    return count;
}

/* In stages over many groups, so that the cache misses of each stage overlap. */
size_t table_take_due(struct table *table, int64_t now_ms, struct entry *due[TABLE_DUE_MAX])
{
    struct due_group groups[DUE_GROUPS_MAX];
    size_t group_count = find_due_groups(table, now_ms, groups);
    for (size_t i = 0; i < group_count; i++)
        prefetch_suspects(groups[i], now_ms);

    size_t count = 0;
    for (size_t i = 0; i < group_count; i++) {
        struct due_group group = groups[i];
        int64_t bound_ms = NO_DEADLINE;
        for (struct bucket *bucket = group.buckets; bucket < group.buckets + group.bucket_count;
             bucket++) {
            if (bucket_bound(bucket) < now_ms)
                count += take_from_bucket(table->heap, bucket, now_ms, due + count);
            bound_ms = bucket_bound(bucket) < bound_ms ? bucket_bound(bucket) : bound_ms;
        }
        *group.bound = bound_ms;
        if (i + 1 == group_count || groups[i + 1].first_index != group.first_index)
            min_tree_set(&table->bounds, group.first_index,
                         segment_bound(route_segment(table->routes[group.first_index])));
    }
    return count;
}

static void visit_due_in_group(struct due_group group, int64_t now_ms, entry_fn *visit,
                               void *context)
{
    prefetch_suspects(group, now_ms);
    for (const struct bucket *bucket = group.buckets; bucket < group.buckets + group.bucket_count;
         bucket++) {
        unsigned slots = bucket_bound(bucket) < now_ms ? bucket_occupied(bucket) : 0;
        while (slots != 0) {
            struct entry *entry = bucket_entry(group.heap, bucket, slots_pop(&slots));
            if (entry_alarm(entry) < now_ms)
                visit(context, entry);
        }
    }
}

double table_each_due(const struct table *table, int64_t now_ms, size_t groups_max, entry_fn *visit,
                      void *context)
{
    size_t route_count = table_next_alarm(table) < now_ms ? (size_t)1 << table->depth : 0;
    size_t group_count = 0;
    for (size_t index = 0; index < route_count; index++) {
        if (min_tree_leaf(&table->bounds, index) >= now_ms)
            continue;
        if (group_count >= groups_max)
            return (double)hash_evened(index << (64 - table->depth)) / 0x1p64;
        for (size_t group = 0; group < SEGMENT_GROUPS; group++) {
            if (route_segment(table->routes[index])->group_bounds[group] >= now_ms)
                continue;
            visit_due_in_group(group_of(table, index, group), now_ms, visit, context);
            group_count++;
        }
    }
    return 1;
}
