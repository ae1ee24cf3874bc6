/* Active expiry, by expire-strategy. */
#pragma once

#include "node/config/config.h"
#include "node/state/node_state.h"
#include "node/store/keyspace/store.h"

struct expirer {
    struct store *store;
    const struct config *config;
    const struct node_state *state;

    /* The sampled strategy, whose cycles keep Redis's times and budgets. */
    int64_t next_slow_cycle_us;
    int64_t next_fast_cycle_us;
    int64_t cycle_left_us;
    unsigned unvisited_count; /* of databases; 0 between cycles */
    unsigned next_database;
    bool ran_out_of_time;

    uint64_t total_us;
    uint64_t time_cap_count;
};

/* A short step. False if there was nothing to do. */
bool expirer_step(struct expirer *expirer);
/* Call with the time that a turn's steps took. */
void expirer_account(struct expirer *expirer, int64_t spent_us);
/* The monotonic time at which it wants a step. */
int64_t expirer_due_at_us(const struct expirer *expirer);
