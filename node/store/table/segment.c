#include "node/store/table/segment.h"

#include <assert.h>

static_assert(sizeof(struct bucket) == 64 && sizeof(struct segment) == 128, "whole cache lines");

enum {
    SEGMENT_BUCKETS_MAX = SEGMENT_GROUPS * GROUP_BUCKETS
};

size_t segment_size(struct route route)
{
    return sizeof(struct segment) + route.bucket_count * sizeof(struct bucket);
}

struct route segment_create(struct heap *heap, unsigned depth, size_t entry_count)
{
    /* Two thirds full, in whatever block the heap would give for that. */
    size_t wanted = entry_count * 3 / 2 / BUCKET_SLOTS + 1;
    size_t block = heap_rounded_size(sizeof(struct segment) + wanted * sizeof(struct bucket));
    size_t bucket_count = (block - sizeof(struct segment)) / sizeof(struct bucket);
    struct route route = {
        .depth = depth,
        .bucket_count = bucket_count < SEGMENT_BUCKETS_MAX ? bucket_count : SEGMENT_BUCKETS_MAX,
    };
    struct segment *segment = heap_allocate(heap, segment_size(route));
    route.address = (uintptr_t)segment;
    segment->count = 0;
    for (size_t group = 0; group < SEGMENT_GROUPS; group++)
        segment->group_bounds[group] = NO_DEADLINE;
    struct bucket empty = {0};
    bucket_set_bound(&empty, NO_DEADLINE);
    for (size_t bucket = 0; bucket < route.bucket_count; bucket++)
        segment->buckets[bucket] = empty;
    return route;
}

void segment_free(struct heap *heap, struct route route)
{
    heap_free(heap, route_segment(route), segment_size(route));
}

bool segment_lower_bound(struct segment *segment, size_t bucket, int64_t alarm_ms)
{
    if (alarm_ms >= bucket_bound(&segment->buckets[bucket]))
        return false;
    bucket_set_bound(&segment->buckets[bucket], alarm_ms);
    int64_t *group_bound = &segment->group_bounds[bucket / GROUP_BUCKETS];
    if (alarm_ms >= *group_bound)
        return false;
    *group_bound = alarm_ms;
    return true;
}

bool segment_add(struct route route, uint16_t tag, struct entry *entry, int64_t alarm_ms)
{
    struct segment *segment = route_segment(route);
    for (size_t index = route_home(route, tag);; index = route_next(route, index)) {
        struct bucket *bucket = &segment->buckets[index];
        unsigned free_slots = bucket_matches(bucket, 0);
        if (free_slots != 0) {
            unsigned slot = slots_pop(&free_slots);
            bucket->tags[slot] = tag;
            uint48_store(bucket->entries[slot], (uintptr_t)entry);
            segment->count++;
            return segment_lower_bound(segment, index, alarm_ms);
        }
        bucket->passed_count += bucket->passed_count < UINT8_MAX;
        bucket->passed_filter |= tag_filter_bit(tag);
    }
}

int64_t segment_bound(const struct segment *segment)
{
    int64_t bound_ms = NO_DEADLINE;
    for (size_t group = 0; group < SEGMENT_GROUPS; group++)
        bound_ms =
            segment->group_bounds[group] < bound_ms ? segment->group_bounds[group] : bound_ms;
    return bound_ms;
}

void segment_prefetch_entries(struct route route)
{
    for (size_t index = 0; index < route.bucket_count; index++) {
        const struct bucket *bucket = &route_segment(route)->buckets[index];
        for (unsigned slots = bucket_occupied(bucket); slots != 0;)
            prefetch_line(bucket_entry(bucket, slots_pop(&slots)));
    }
}
