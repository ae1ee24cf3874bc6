#include "node/store/usage/idle_clock.h"

/* Drops the mark whose loss blurs the least time, in proportion to how long ago that was. */
static void merge_marks(struct idle_clock *clock, int64_t second)
{
    struct idle_mark *marks = clock->marks;
    size_t dropped = 1;
    double least_blur = __builtin_inf();
    for (size_t i = 1; i + 1 < clock->mark_count; i++) {
        double blur = (double)(marks[i + 1].second - marks[i - 1].second) /
                      (double)(second - marks[i + 1].second);
        if (blur < least_blur) {
            least_blur = blur;
            dropped = i;
        }
    }
    clock->mark_count--;
    memmove(&marks[dropped], &marks[dropped + 1], (clock->mark_count - dropped) * sizeof *marks);
}

void idle_clock_note_evictions(struct idle_clock *clock, int64_t now_ms, size_t evicted_count,
                               size_t evictions_per_step)
{
    int64_t second = now_ms / 1000;
    if (second != clock->counted_second)
        clock->evicted_count = 0;
    clock->counted_second = second;
    clock->evicted_count += evicted_count;
    if (clock->evicted_count <= evictions_per_step)
        return;
    clock->evicted_count = 0;
    if (clock->mark_count == 0 || clock->marks[clock->mark_count - 1].second < second) {
        if (clock->mark_count == IDLE_CLOCK_MARKS)
            merge_marks(clock, second);
        clock->marks[clock->mark_count++] = (struct idle_mark){second, clock->extra_steps};
    }
    clock->extra_steps++;
}

int64_t idle_clock_seconds(const struct idle_clock *clock, int64_t now_ms, uint32_t steps)
{
    int64_t now_second = now_ms / 1000;
    int64_t reading = now_second + clock->extra_steps - steps;
    int64_t extra_steps = clock->extra_steps;
    for (size_t i = clock->mark_count; i-- > 0;) {
        const struct idle_mark *mark = &clock->marks[i];
        if (reading - extra_steps >= mark->second)
            break;
        if (reading - mark->extra_steps_before >= mark->second)
            return now_second - mark->second;
        extra_steps = mark->extra_steps_before;
    }
    return now_second - (reading - extra_steps);
}

uint32_t idle_clock_read_before(const struct idle_clock *clock, int64_t now_ms, int64_t seconds)
{
    /* With room to go on idling before the reading comes round again. */
    const int64_t steps_max = (int64_t)IDLE_CLOCK_MASK / 8 * 7;
    int64_t steps = seconds < steps_max ? seconds : steps_max;
    int64_t second = now_ms / 1000 - steps;
    size_t later = clock->mark_count;
    while (later > 0 && clock->marks[later - 1].second > second)
        later--;
    if (later < clock->mark_count)
        steps += clock->extra_steps - clock->marks[later].extra_steps_before;
    return (idle_clock_read(clock, now_ms) - (uint32_t)(steps < steps_max ? steps : steps_max)) &
           IDLE_CLOCK_MASK;
}
