/* How long the calls of one command took, to within an eighth. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    DURATION_BUCKETS = 256
};

struct durations {
    uint64_t total;
    uint64_t counts[DURATION_BUCKETS];
};

/* One call that stands for so many. */
void durations_add(struct durations *durations, int64_t duration_ns, unsigned weight);
/* The longest duration in a bucket. Every power of two of microseconds is among these. */
int64_t durations_bound_ns(size_t bucket);
/* There must be a call. */
int64_t durations_percentile_ns(const struct durations *durations, double percent);
