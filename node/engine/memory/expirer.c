#include "node/engine/memory/expirer.h"

#include "node/store/keyspace/expiry.h"

enum {
    SLOW_CYCLE_PERCENT = 25,
    FAST_CYCLE_US = 1000,
    FAR_OFF_MS = 60 * 1000
};

static enum expire_strategy strategy_now(const struct expirer *expirer)
{
    return expirer->state->may_write && !expirer->config->import_mode
               ? expirer->config->expire_strategy
               : EXPIRE_LAZY;
}

static bool has_due_keys(const struct expirer *expirer)
{
    return expiry_next_deadline(expirer->store) < expirer->store->now_ms;
}

static void start_cycle_if_due(struct expirer *expirer)
{
    int64_t now_us = expirer->state->now_us;
    if (now_us >= expirer->next_slow_cycle_us) {
        int64_t period_us = 1000000 / expirer->config->hz;
        expirer->next_slow_cycle_us = now_us + period_us;
        expirer->cycle_left_us = period_us * SLOW_CYCLE_PERCENT / 100;
    } else if (expirer->ran_out_of_time && now_us >= expirer->next_fast_cycle_us) {
        expirer->next_fast_cycle_us = now_us + 2 * (int64_t)FAST_CYCLE_US;
        expirer->cycle_left_us = FAST_CYCLE_US;
    } else {
        return;
    }
    expirer->ran_out_of_time = false;
    expirer->unvisited_count = expirer->store->database_count;
}

/* A cycle visits each database once, and the next one takes up where its budget ran out. */
static bool sample_some(struct expirer *expirer)
{
    if (expirer->unvisited_count == 0)
        start_cycle_if_due(expirer);
    if (expirer->unvisited_count == 0)
        return false;
    if (!expiry_sample(expirer->store, expirer->next_database % expirer->store->database_count)) {
        expirer->next_database++;
        expirer->unvisited_count--;
    }
    return true;
}

bool expirer_step(struct expirer *expirer)
{
    enum expire_strategy strategy = strategy_now(expirer);
    if (strategy != EXPIRE_TIMER)
        return strategy != EXPIRE_LAZY && sample_some(expirer);
    if (!has_due_keys(expirer))
        return false;
    expiry_step(expirer->store);
    return true;
}

void expirer_account(struct expirer *expirer, int64_t spent_us)
{
    expirer->total_us += (uint64_t)spent_us;
    if (strategy_now(expirer) == EXPIRE_TIMER) {
        expirer->time_cap_count += has_due_keys(expirer);
        return;
    }
    expirer->cycle_left_us -= spent_us;
    if (expirer->unvisited_count == 0 || expirer->cycle_left_us > 0)
        return;
    expirer->unvisited_count = 0;
    expirer->next_database++;
    expirer->ran_out_of_time = true;
    expirer->time_cap_count++;
}

int64_t expirer_due_at_us(const struct expirer *expirer)
{
    enum expire_strategy strategy = strategy_now(expirer);
    if (strategy == EXPIRE_LAZY)
        return INT64_MAX;
    if (strategy != EXPIRE_TIMER)
        return expirer->unvisited_count > 0 ? 0 : expirer->next_slow_cycle_us;
    int64_t deadline_ms = expiry_next_deadline(expirer->store);
    if (deadline_ms < expirer->store->now_ms)
        return 0;
    int64_t left_ms = deadline_ms - expirer->store->now_ms;
    return left_ms > FAR_OFF_MS ? INT64_MAX : expirer->state->now_us + (left_ms + 1) * 1000;
}
