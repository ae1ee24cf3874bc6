/* Reads the wall clock and the monotonic clock as if at one moment. The latter is CLOCK_BOOTTIME,
 * since a lease must also run out while the machine is suspended. */
#pragma once

#include "replication/clock.h"

#include <stdlib.h>
#include <time.h>

enum {
    CLOCKS_AGREE_US = 1000,
    CLOCKS_READINGS_MAX = 8,
};

typedef int64_t clock_fn(clockid_t clock);

/* A pause between the two reads looks like a step back of the wall clock. So a change in their
 * difference since the last reading counts only once two readings in a row show it. */
static inline struct instant clocks_read(clock_fn *read_us, struct instant last)
{
    for (int i = 0; i < CLOCKS_READINGS_MAX; i++) {
        int64_t expected_gap_us = last.wall_us - last.monotonic_us;
        /* In this order, a pause cannot look like a step forward, which would expire keys. */
        last.wall_us = read_us(CLOCK_REALTIME);
        last.monotonic_us = read_us(CLOCK_BOOTTIME);
        if (llabs(last.wall_us - last.monotonic_us - expected_gap_us) <= CLOCKS_AGREE_US)
            break;
    }
    return last;
}
