#include "node/clients/diagnostics/durations.h"

enum {
    STEP_NS = 125,
    PARTS = 8, /* into which each doubling is cut */
    PARTS_BITS = 3,
};

void durations_add(struct durations *durations, int64_t duration_ns, unsigned weight)
{
    uint64_t steps = duration_ns > 0 ? (uint64_t)(duration_ns - 1) / STEP_NS : 0;
    size_t shift = steps < PARTS ? 0 : (size_t)(63 - PARTS_BITS - __builtin_clzll(steps));
    size_t bucket = shift * PARTS + (steps >> shift);
    durations->counts[bucket < DURATION_BUCKETS ? bucket : DURATION_BUCKETS - 1] += weight;
    durations->total += weight;
}

int64_t durations_bound_ns(size_t bucket)
{
    size_t shift = bucket < PARTS ? 0 : bucket / PARTS - 1;
    return (int64_t)((bucket - shift * PARTS + 1) << shift) * STEP_NS;
}

int64_t durations_percentile_ns(const struct durations *durations, double percent)
{
    size_t bucket = 0;
    for (uint64_t so_far = durations->counts[0];
         so_far == 0 || (double)so_far * 100 < percent * (double)durations->total;)
        so_far += durations->counts[++bucket];
    return durations_bound_ns(bucket);
}
