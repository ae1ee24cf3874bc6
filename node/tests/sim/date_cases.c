/* Lifetimes and dates under wrong clocks. The checks of every step judge most. */
#include "node/tests/sim/cases.h"

#include <inttypes.h>

#define SNAPSHOTS "save 3600 1"
#define MINUTE_US (60 * US_PER_SECOND)
#define DAY_US (1440 * MINUTE_US)

static void dates_are_right_again_once_the_clock_is(void **state)
{
    (void)state;
    struct sim *sim = cluster_with_files(2, SNAPSHOTS, "");
    struct machine *primary = &sim->machines[0];
    machine_step_clock(primary, DAY_US);
    sim_run_for(sim, 500);
    machine_step_clock(primary, -DAY_US);
    machine_write(primary, 20);
    assert_string_equal(sim->violation, "");
    cluster_destroy(sim);
}

static void no_ttl_jumps_when_the_successor_of_a_slow_primary_restarts(void **state)
{
    (void)state;
    struct sim *sim = sim_create(1, 2, "");
    struct machine *next = &sim->machines[1];
    sim->machines[0].skew_us = -10 * MINUTE_US;
    next->files = SNAPSHOTS;
    next->follows = &sim->machines[0];
    operator_start(&sim->machines[0]);
    operator_start(next);
    sim_converge(sim);
    machine_write(&sim->machines[0], 20);
    machine_crash(&sim->machines[0]);
    operator_promote(next);
    assert_true(operator_stop(next));
    operator_start(next);
    machine_write(next, 20);
    cluster_destroy(sim);
}

int run_date_cases(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dates_are_right_again_once_the_clock_is),
        cmocka_unit_test(no_ttl_jumps_when_the_successor_of_a_slow_primary_restarts),
    };
    return cmocka_run_group_tests_name("dates", tests, NULL, NULL);
}
