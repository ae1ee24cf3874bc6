#include "replication/clock.h"

#include <stdlib.h>

enum {
    /* A primary closes a gap to its wall clock by one part in so many. */
    SLEW_DIVISOR = 1000,
    /* A bound grows by one part in so many: the slew, and 500 ppm between two machines. */
    DRIFT_DIVISOR = 666,
    /* A smaller jump of the wall clock is slewed away like any other gap. */
    STEP_US = 2000,
    /* A larger gap moves the date offset. Up to this, dates hold over a change of primary. */
    SLEWED_GAP_US = 50000,
    /* What is left of an offset when a clock is put right is only the error of its readings. */
    NEGLIGIBLE_OFFSET_MS = 10,
    /* A step adds one to the epoch, and a new primary draws one at random. */
    RECENT_STEPS = 16,
    /* A replica holds its time still rather than turn it back, but it does not wait longer than
     * this for a primary whose clock is simply a different one. */
    HOLD_LIMIT_US = 5000000,
};

static int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static void rebase(struct cluster_clock *clock, int64_t time_us, int64_t at_us)
{
    clock->base_us = time_us;
    clock->base_at_us = at_us;
}

int64_t clock_with_drift(int64_t elapsed_us)
{
    return elapsed_us + (elapsed_us + DRIFT_DIVISOR - 1) / DRIFT_DIVISOR;
}

static int64_t bound_us(const struct cluster_clock *clock)
{
    return clock->base_us + clock_with_drift(clock->read.monotonic_us - clock->base_at_us);
}

void clock_init(struct cluster_clock *clock, struct instant now, uint32_t epoch)
{
    *clock = (struct cluster_clock){.read = now, .now_us = now.wall_us};
    clock_lead(clock, epoch);
}

static void start_epoch(struct cluster_clock *clock)
{
    clock->epoch = clock->epoch % UINT32_MAX + 1;
}

/* How far the wall clock is ahead of the date at that cluster time. */
static int64_t gap_us(const struct cluster_clock *clock, int64_t time_us)
{
    return clock->read.wall_us - clock->date_offset_ms * US_PER_MS - time_us;
}

static void move_date_offset(struct cluster_clock *clock, int64_t by_us)
{
    clock->date_offset_ms += (by_us + (by_us < 0 ? -US_PER_MS : US_PER_MS) / 2) / US_PER_MS;
    if (llabs(clock->date_offset_ms) <= NEGLIGIBLE_OFFSET_MS)
        clock->date_offset_ms = 0;
}

static void follow_wall_clock_in_dates(struct cluster_clock *clock, int64_t time_us)
{
    if (llabs(gap_us(clock, time_us)) > SLEWED_GAP_US)
        move_date_offset(clock, gap_us(clock, time_us));
}

static void advance_leading(struct cluster_clock *clock, int64_t jump_us)
{
    int64_t at_us = clock->read.monotonic_us;
    int64_t elapsed_us = at_us - clock->base_at_us;
    int64_t time_us = clock->base_us + elapsed_us;
    int64_t step_us = smaller(jump_us, gap_us(clock, time_us));
    /* A clock that was set back is being put right, and only the rest is time that has passed. */
    if (step_us > STEP_US && clock->date_offset_ms < 0) {
        move_date_offset(clock, smaller(step_us, -clock->date_offset_ms * US_PER_MS));
        step_us = smaller(step_us, gap_us(clock, time_us));
    }
    if (step_us > STEP_US) {
        time_us += step_us;
        start_epoch(clock);
        rebase(clock, time_us, at_us);
    }
    follow_wall_clock_in_dates(clock, time_us);
    int64_t slew_us = elapsed_us / SLEW_DIVISOR;
    if (slew_us > 0) {
        time_us += larger(-slew_us, smaller(slew_us, gap_us(clock, time_us)));
        rebase(clock, time_us, at_us);
    }
    clock->now_us = larger(clock->now_us, time_us);
}

int64_t clock_advance(struct cluster_clock *clock, struct instant now)
{
    int64_t jump_us =
        (now.wall_us - clock->read.wall_us) - (now.monotonic_us - clock->read.monotonic_us);
    clock->read = now;
    if (clock->leading)
        advance_leading(clock, jump_us);
    else
        clock->now_us = larger(clock->now_us, bound_us(clock));
    return llabs(jump_us) > SLEWED_GAP_US ? jump_us : 0;
}

struct file_clock clock_for_file(const struct cluster_clock *clock)
{
    /* A replica's time may stand still for a while; its bound is what runs with the primary's. */
    int64_t time_us = clock->leading ? clock->now_us : bound_us(clock);
    return (struct file_clock){
        .time_us = clock->floor_us != 0 ? clock->floor_us : time_us,
        .wall_offset_us = clock->read.wall_us - time_us,
        .date_offset_ms = clock->date_offset_ms,
    };
}

static void set(struct cluster_clock *clock, int64_t time_us, int64_t date_offset_ms)
{
    clock->now_us = time_us;
    clock->date_offset_ms = date_offset_ms;
    rebase(clock, time_us, clock->read.monotonic_us);
    if (clock->leading)
        follow_wall_clock_in_dates(clock, time_us);
}

void clock_resume(struct cluster_clock *clock, struct file_clock file)
{
    clock->floor_us = file.time_us;
    set(clock, larger(file.time_us, clock->read.wall_us - file.wall_offset_us),
        file.date_offset_ms);
}

void clock_take(struct cluster_clock *clock, struct clock_probe answer, bool is_sampled)
{
    int64_t round_trip_us = clock->read.monotonic_us - answer.asked_us;
    int64_t latest_us = answer.stamp.time_us + clock_with_drift(round_trip_us);
    bool may_go_back = clock->floor_us != 0 && !clock->is_sampled;
    if (round_trip_us < 0 || latest_us < (may_go_back ? clock->floor_us : clock->now_us) ||
        (clock->is_sampled && !is_sampled))
        return;
    /* This machine's own estimate stands as far as the answer allows it. */
    int64_t time_us = clock->leading ? larger(answer.stamp.time_us, clock->now_us) : latest_us;
    set(clock, smaller(time_us, latest_us), answer.stamp.date_offset_ms);
    start_epoch(clock);
    clock->is_sampled = is_sampled;
}

void clock_lead(struct cluster_clock *clock, uint32_t epoch)
{
    clock->leading = true;
    clock->epoch = epoch != 0 ? epoch : 1;
    set(clock, clock->now_us, clock->date_offset_ms);
}

void clock_follow(struct cluster_clock *clock)
{
    if (!clock->leading)
        return;
    clock->applied = clock_stamp(clock);
    clock->leading = false;
    clock->fresh_known = true;
    clock->fresh_at_us = clock->read.monotonic_us;
    rebase(clock, clock->now_us, clock->read.monotonic_us);
}

struct stamp clock_answer(struct cluster_clock *clock)
{
    clock->shared = true;
    return (struct stamp){clock->epoch, clock->leading ? clock->now_us : bound_us(clock),
                          clock->date_offset_ms};
}

/* A stamp can be placed on the monotonic clock only by a sample of its own epoch. */
static void update_freshness(struct cluster_clock *clock)
{
    if (clock->applied.epoch != clock->epoch)
        return;
    int64_t age_us = larger(0, bound_us(clock) - clock->applied.time_us);
    int64_t fresh_at_us = clock->read.monotonic_us - clock_with_drift(age_us);
    if (!clock->fresh_known || fresh_at_us > clock->fresh_at_us)
        clock->fresh_at_us = fresh_at_us;
    clock->fresh_known = true;
}

/* A node higher up a chain may hear of a step later than this one. */
static bool is_from_before_a_step(const struct cluster_clock *clock, struct stamp stamp)
{
    return stamp.epoch != clock->epoch && clock->epoch - stamp.epoch <= RECENT_STEPS;
}

void clock_sample(struct cluster_clock *clock, struct clock_probe answer)
{
    if (answer.stamp.epoch == 0 || answer.asked_us > clock->read.monotonic_us ||
        is_from_before_a_step(clock, answer.stamp))
        return;
    int64_t offered_us =
        answer.stamp.time_us + clock_with_drift(clock->read.monotonic_us - answer.asked_us);
    bool new_epoch = answer.stamp.epoch != clock->epoch;
    if (new_epoch || (offered_us < bound_us(clock) && offered_us >= clock->applied.time_us))
        rebase(clock, answer.stamp.time_us, answer.asked_us);
    if (new_epoch && (!clock->shared || clock->now_us - offered_us > HOLD_LIMIT_US))
        clock->now_us = offered_us;
    clock->now_us = larger(clock->now_us, bound_us(clock));
    clock->epoch = answer.stamp.epoch;
    clock->shared = clock->is_sampled = true;
    clock_settle(clock);
    update_freshness(clock);
}

struct stamp clock_stamp(const struct cluster_clock *clock)
{
    if (!clock->leading)
        return clock->applied;
    int64_t time_us = clock->floor_us != 0 ? clock->floor_us : clock->now_us;
    return (struct stamp){clock->epoch, time_us, clock->date_offset_ms};
}

void clock_note_applied(struct cluster_clock *clock, struct stamp stamp)
{
    if (stamp.epoch == 0)
        return;
    if (clock->floor_us != 0)
        clock->floor_us = larger(clock->floor_us, stamp.time_us);
    if (clock->leading) {
        if (stamp.time_us > clock->now_us)
            set(clock, stamp.time_us, clock->date_offset_ms);
        return;
    }
    clock->date_offset_ms = stamp.date_offset_ms;
    clock->applied = stamp;
    /* News of a step can come on the stream before it comes as a sample, which may never come.
     * The stamp may be of any age, so this node's time is then no longer one to go by. */
    if (stamp.time_us > bound_us(clock)) {
        rebase(clock, stamp.time_us, clock->read.monotonic_us);
        clock->is_sampled = false;
    }
    clock->now_us = larger(clock->now_us, stamp.time_us);
    update_freshness(clock);
}

void clock_limit_freshness(struct cluster_clock *clock, int64_t at_us)
{
    clock->fresh_at_us = smaller(clock->fresh_at_us, at_us);
}

void clock_forget_applied(struct cluster_clock *clock)
{
    clock->applied = (struct stamp){0};
    clock->fresh_known = false;
}

int64_t clock_lag_us(const struct cluster_clock *clock)
{
    if (clock->leading)
        return 0;
    return clock->fresh_known ? clock->read.monotonic_us - clock->fresh_at_us : LAG_UNKNOWN;
}
