/* How far the cluster time of a move's target is ahead of its source's. */
#pragma once

#include "replication/clock.h"

/* The gap lies between these. */
struct clock_gap {
    int64_t least_us;
    int64_t most_us;
};

#define CLOCK_GAP_UNKNOWN ((struct clock_gap){INT64_MIN, INT64_MAX})

/* The target read its clock between those two readings of the source's. */
struct clock_gap clock_gap_measured(int64_t asked_us, int64_t target_us, int64_t answered_us);
/* The tighter of the two. */
struct clock_gap clock_gap_better(struct clock_gap a, struct clock_gap b);
/* What to add to each deadline. `same_dates_ms` is what would keep their dates, and is taken unless
 * the measurement rules it out: so EXPIRETIME stays where the machines' clocks agree. */
int64_t clock_gap_shift_ms(struct clock_gap gap, int64_t same_dates_ms);
/* Whether a later measurement shows that one of the clocks has been stepped. */
bool clock_gap_has_changed(struct clock_gap first, struct clock_gap later, int64_t elapsed_us);
