/* The clock of the LRU policies. It steps once a second, and more often while keys are evicted so
 * fast that seconds would not tell them apart. It remembers when, to turn steps back into time. */
#pragma once

#include "proto/slice.h"

enum {
    IDLE_CLOCK_BITS = 23,
    IDLE_CLOCK_MASK = (1 << IDLE_CLOCK_BITS) - 1,
    IDLE_CLOCK_MARKS = 256,
};

/* All zeroes to start. */
struct idle_clock {
    int64_t extra_steps;
    int64_t counted_second;
    size_t evicted_count; /* since the last step */
    size_t mark_count;
    /* The seconds that had extra steps, oldest first. Old ones are merged as room runs out. */
    struct idle_mark {
        int64_t second;
        int64_t extra_steps_before;
    } marks[IDLE_CLOCK_MARKS];
};

static inline uint32_t idle_clock_read(const struct idle_clock *clock, int64_t now_ms)
{
    return (uint32_t)(now_ms / 1000 + clock->extra_steps) & IDLE_CLOCK_MASK;
}

void idle_clock_note_evictions(struct idle_clock *clock, int64_t now_ms, size_t evicted_count,
                               size_t evictions_per_step);
/* How long the last so many steps took. */
int64_t idle_clock_seconds(const struct idle_clock *clock, int64_t now_ms, uint32_t steps);
/* What it read so long ago, or as long ago as it can tell. */
uint32_t idle_clock_read_before(const struct idle_clock *clock, int64_t now_ms, int64_t seconds);
