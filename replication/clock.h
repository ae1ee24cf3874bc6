/* The cluster's clock as one node sees it. The primary keeps it; a replica holds an upper bound.
 * Readings of the machine's clocks are passed in. */
#pragma once

#include "proto/frame.h"

#define US_PER_MS INT64_C(1000)
#define US_PER_SECOND INT64_C(1000000)
#define NEVER INT64_MAX
#define LAG_UNKNOWN INT64_C(-1)

/* The machine's two clocks, read together. */
struct instant {
    int64_t wall_us;
    int64_t monotonic_us;
};

struct cluster_clock {
    struct instant read; /* the last reading */
    int64_t now_us;      /* cluster time at that reading */
    uint32_t epoch;
    bool leading;
    bool shared;     /* another node has seen this clock, or this node another's */
    bool is_sampled; /* the time is from a running node, not only from this machine or a file */
    /* The primary's wall clock minus the cluster time. Dates are converted by it. */
    int64_t date_offset_ms;
    /* After a restart, until the time is settled: the latest that the data has seen. Else 0. */
    int64_t floor_us;

    /* Cluster time was at most base_us at monotonic time base_at_us. */
    int64_t base_us;
    int64_t base_at_us;

    /* Following: the data holds every change made before monotonic time fresh_at_us. */
    struct stamp applied;
    bool fresh_known;
    int64_t fresh_at_us;
};

/* The most that a span on one machine's clock can be on another's. */
int64_t clock_with_drift(int64_t elapsed_us);

/* Starts as a primary's clock, at the wall clock's time. */
void clock_init(struct cluster_clock *clock, struct instant now, uint32_t epoch);
/* Moves now_us on, and a primary's date offset. Returns the step that the wall clock has made, or 0
 * if it is small enough to be slewed away. A forward step of the cluster time starts an epoch. */
int64_t clock_advance(struct cluster_clock *clock, struct instant now);

/* What a file needs to carry the time over a restart. */
struct file_clock clock_for_file(const struct cluster_clock *clock);
/* After a restart: counts the time that has passed on the wall clock, but none backwards. */
void clock_resume(struct cluster_clock *clock, struct file_clock file);
/* On a restarted node: takes the time from the answer of a replica. A time that was settled already
 * only moves forward. */
void clock_take(struct cluster_clock *clock, struct clock_probe answer, bool is_sampled);
/* The time may be acted on now, and so never goes back. */
static inline void clock_settle(struct cluster_clock *clock)
{
    clock->floor_us = 0;
}

/* Carries the time on as a primary. */
void clock_lead(struct cluster_clock *clock, uint32_t epoch);
/* Stops leading. The data is up to date at this moment. */
void clock_follow(struct cluster_clock *clock);

/* What to answer a probe with: never earlier than the primary's time. */
struct stamp clock_answer(struct cluster_clock *clock);
/* Takes in the answer to a probe. Answers must come in the order of their questions. */
void clock_sample(struct cluster_clock *clock, struct clock_probe answer);

/* The time up to which the data is complete, to be passed downstream. */
struct stamp clock_stamp(const struct cluster_clock *clock);
void clock_note_applied(struct cluster_clock *clock, struct stamp stamp);
/* The data may lack what was written from this monotonic time on. */
void clock_limit_freshness(struct cluster_clock *clock, int64_t at_us);
/* The data has been replaced or lost, and nothing is known of its age. */
void clock_forget_applied(struct cluster_clock *clock);
/* How far behind the primary the data may be, or LAG_UNKNOWN. */
int64_t clock_lag_us(const struct cluster_clock *clock);
