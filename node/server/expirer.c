#include "node/server/expirer.h"

#include "node/clients/expired_stream.h"
#include "node/store/keyspace/expiry.h"

enum {
    SLOW_CYCLE_PERCENT = 25,
    FAST_CYCLE_US = 1000,
    FAR_OFF_MS = 60 * 1000
};

static int64_t run_timer(struct expirer *expirer, struct hub *hub, int64_t until_us)
{
    struct store *store = hub->store;
    if (expiry_next_deadline(store) < store->now_ms) {
        bool has_more;
        int64_t now_us;
        do {
            has_more = expiry_step(store);
            expired_stream_write(hub);
            now_us = monotonic_now_us();
        } while (has_more && now_us < until_us);
        expirer->total_us += (uint64_t)(now_us - hub->now_us);
        expirer->time_cap_count += has_more;
    }
    int64_t deadline_ms = expiry_next_deadline(store);
    if (deadline_ms < store->now_ms)
        return WAKE_AT_ONCE;
    if (deadline_ms - store->now_ms > FAR_OFF_MS)
        return WAKE_NEVER;
    return hub->now_us + (deadline_ms - store->now_ms + 1) * 1000;
}

/* Visits each database once, and takes up next time where the budget ran out. */
static void run_cycle(struct expirer *expirer, struct store *store, int64_t budget_us)
{
    int64_t start_us = monotonic_now_us();
    expirer->ran_out_of_time = false;
    for (unsigned i = 0; i < store->database_count && !expirer->ran_out_of_time; i++) {
        unsigned database = expirer->next_database++ % store->database_count;
        while (expiry_sample(store, database) && !expirer->ran_out_of_time)
            expirer->ran_out_of_time = monotonic_now_us() - start_us >= budget_us;
    }
    expirer->total_us += (uint64_t)(monotonic_now_us() - start_us);
    expirer->time_cap_count += expirer->ran_out_of_time;
}

static int64_t run_sampled(struct expirer *expirer, struct hub *hub)
{
    if (hub->now_us >= expirer->next_slow_cycle_us) {
        int64_t period_us = 1000000 / hub->config->hz;
        expirer->next_slow_cycle_us = hub->now_us + period_us;
        run_cycle(expirer, hub->store, period_us * SLOW_CYCLE_PERCENT / 100);
    } else if (expirer->ran_out_of_time && hub->now_us >= expirer->next_fast_cycle_us) {
        expirer->next_fast_cycle_us = hub->now_us + 2 * (int64_t)FAST_CYCLE_US;
        run_cycle(expirer, hub->store, FAST_CYCLE_US);
    }
    expired_stream_write(hub);
    return expirer->next_slow_cycle_us;
}

int64_t expirer_work(struct expirer *expirer, struct hub *hub, int64_t until_us)
{
    if (hub->store->expiry_rule != EXPIRY_DELETE || hub->config->expire_strategy == EXPIRE_LAZY)
        return WAKE_NEVER;
    return hub->config->expire_strategy == EXPIRE_TIMER ? run_timer(expirer, hub, until_us)
                                                        : run_sampled(expirer, hub);
}
