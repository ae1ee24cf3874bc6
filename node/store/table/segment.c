#include "node/store/table/segment.h"

#include <assert.h>
#include <sys/param.h>

static_assert(sizeof(struct bucket) == 64 && sizeof(struct segment) == 128, "whole cache lines");

size_t segment_size(struct route route)
{
    return sizeof(struct segment) + route.bucket_count * sizeof(struct bucket);
}

void filling_start(struct filling *filling, struct heap *heap, unsigned depth, size_t entry_count)
{
    /* Up to 6/7 full, in whatever block the heap would give for that. */
    size_t wanted = entry_count * 7 / 6 / BUCKET_SLOTS + 1;
    size_t block = heap_rounded_size(sizeof(struct segment) + wanted * sizeof(struct bucket));
    size_t bucket_count = (block - sizeof(struct segment)) / sizeof(struct bucket);
    bucket_count = bucket_count < SEGMENT_BUCKETS_MAX ? bucket_count : SEGMENT_BUCKETS_MAX;
    struct route route = {.depth = depth, .bucket_count = bucket_count};
    struct segment *segment = heap_allocate(heap, segment_size(route));
    route.address = (uintptr_t)segment;
    filling->route = route;
    memset(segment, 0, segment_size(route));
    memset(filling->counts, 0, bucket_count);
    for (size_t index = 0; index < bucket_count; index++)
        filling->bounds[index] = NO_DEADLINE;
}

struct route filling_finish(struct filling *filling, bool may_have_deadlines)
{
    struct segment *segment = route_segment(filling->route);
    segment->timed_groups = may_have_deadlines ? UINT32_MAX : 0;
    for (size_t group = 0; group < SEGMENT_GROUPS; group++)
        segment->group_bounds[group] = NO_DEADLINE;
    for (size_t index = 0; index < filling->route.bucket_count; index++) {
        int64_t *group_bound = &segment->group_bounds[index / GROUP_BUCKETS];
        *group_bound = MIN(*group_bound, filling->bounds[index]);
        bucket_set_bound(&segment->buckets[index], filling->bounds[index]);
        segment->count += filling->counts[index];
    }
    return filling->route;
}

void segment_free(struct heap *heap, struct route route)
{
    heap_free(heap, route_segment(route), segment_size(route));
}

static inline bool lower_bound(struct segment *segment, size_t bucket, int64_t alarm_ms)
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

struct place segment_add(struct route route, uint16_t tag)
{
    struct segment *segment = route_segment(route);
    for (size_t index = route_home(route, tag);; index = route_next(route, index)) {
        struct bucket *bucket = &segment->buckets[index];
        unsigned free_slots = bucket_matches(bucket, 0);
        if (free_slots != 0) {
            unsigned slot = slots_pop(&free_slots);
            bucket->tags[slot] = tag;
            segment->count++;
            return (struct place){index, slot};
        }
        bucket_note_passing(bucket, tag);
    }
}

bool segment_put(struct segment *segment, struct place place, const struct entry *entry)
{
    if (entry->has_deadline)
        segment->timed_groups |= 1U << place.bucket / GROUP_BUCKETS;
    int64_t alarm_ms = entry_alarm(entry);
    bucket_set_ref(&segment->buckets[place.bucket], place.slot, entry_ref(entry));
    return lower_bound(segment, place.bucket, alarm_ms);
}

static inline void forget_passing(struct route route, size_t first, size_t end)
{
    for (size_t index = first; index != end; index = route_next(route, index)) {
        struct bucket *passed = &route_segment(route)->buckets[index];
        if (passed->passed_count < UINT8_MAX && --passed->passed_count == 0)
            passed->passed_filter = 0;
    }
}

/* The nearest entry that passed the bucket. There may be none if its count is stuck at the top. */
static inline bool find_passer(struct route route, size_t passed, struct place *place)
{
    const struct bucket *buckets = route_segment(route)->buckets;
    /* Tags from here on, as far as those of the bucket in question, did not pass it. */
    uint16_t first_tag = (uint16_t)route_first_tag(route, passed + 1);
    for (size_t index = route_next(route, passed); index != passed;
         index = route_next(route, index)) {
        uint16_t last_tag = (uint16_t)(route_first_tag(route, index + 1) - 1);
        unsigned slots = last_tag >= first_tag
                             ? ~bucket_between(&buckets[index], first_tag, last_tag)
                             : bucket_between(&buckets[index], last_tag + 1, first_tag - 1);
        slots &= bucket_occupied(&buckets[index]);
        if (slots != 0) {
            *place = (struct place){index, slots_pop(&slots)};
            return true;
        }
    }
    return false;
}

/* Entries move back into the gap, or searches would grow ever longer as entries come and go. */
void segment_remove(struct route route, struct place gap)
{
    struct segment *segment = route_segment(route);
    struct bucket *bucket = &segment->buckets[gap.bucket];
    forget_passing(route, route_home(route, bucket->tags[gap.slot]), gap.bucket);
    for (struct place from; bucket->passed_count > 0 && find_passer(route, gap.bucket, &from);
         gap = from) {
        struct bucket *source = &segment->buckets[from.bucket];
        bucket->tags[gap.slot] = source->tags[from.slot];
        bucket_set_ref(bucket, gap.slot, bucket_ref(source, from.slot));
        lower_bound(segment, gap.bucket, bucket_bound(source));
        segment->timed_groups |= (segment->timed_groups >> from.bucket / GROUP_BUCKETS & 1)
                                 << gap.bucket / GROUP_BUCKETS;
        forget_passing(route, gap.bucket, from.bucket);
        bucket = source;
    }
    bucket->tags[gap.slot] = 0;
    segment->count--;
}

int64_t segment_bound(const struct segment *segment)
{
    int64_t bound_ms = NO_DEADLINE;
    for (size_t group = 0; group < SEGMENT_GROUPS; group++)
        bound_ms =
            segment->group_bounds[group] < bound_ms ? segment->group_bounds[group] : bound_ms;
    return bound_ms;
}

void bucket_prefetch_entries(const struct heap *heap, const struct bucket *bucket)
{
    for (unsigned slots = bucket_occupied(bucket); slots != 0;)
        prefetch_line(bucket_entry(heap, bucket, slots_pop(&slots)));
}
