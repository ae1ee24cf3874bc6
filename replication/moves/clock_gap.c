#include "replication/moves/clock_gap.h"

enum {
    STEP_MIN_US = 50 * 1000,
    DRIFT_PER_MILLION_MAX = 1000,
};

struct clock_gap clock_gap_measured(int64_t asked_us, int64_t target_us, int64_t answered_us)
{
    return (struct clock_gap){target_us - answered_us, target_us - asked_us};
}

static uint64_t width_us(struct clock_gap gap)
{
    return (uint64_t)gap.most_us - (uint64_t)gap.least_us;
}

struct clock_gap clock_gap_better(struct clock_gap a, struct clock_gap b)
{
    return width_us(a) <= width_us(b) ? a : b;
}

int64_t clock_gap_shift_ms(struct clock_gap gap, int64_t same_dates_ms)
{
    /* Each side's offset to its dates is rounded to a millisecond. */
    if (same_dates_ms >= gap.least_us / US_PER_MS - 2 &&
        same_dates_ms <= gap.most_us / US_PER_MS + 2)
        return same_dates_ms;
    return (gap.least_us / 2 + gap.most_us / 2) / US_PER_MS;
}

bool clock_gap_has_changed(struct clock_gap first, struct clock_gap later, int64_t elapsed_us)
{
    int64_t slack_us = STEP_MIN_US + elapsed_us / (1000000 / DRIFT_PER_MILLION_MAX);
    return later.least_us > first.most_us + slack_us || later.most_us < first.least_us - slack_us;
}
