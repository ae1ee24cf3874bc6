#include "replication/moves/clock_gap.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define HOUR_US (3600 * US_PER_SECOND)

static void dates_stay_where_the_clocks_may_agree(void **state)
{
    (void)state;
    struct clock_gap gap = clock_gap_measured(HOUR_US, HOUR_US + 9000, HOUR_US + 10000);
    assert_int_equal(clock_gap_shift_ms(gap, 0), 0);
    assert_int_equal(clock_gap_shift_ms(gap, -50), 4);
}

static void the_shortest_round_trip_counts(void **state)
{
    (void)state;
    struct clock_gap slow = clock_gap_measured(0, HOUR_US + 80000, 90000);
    struct clock_gap quick = clock_gap_measured(90000, HOUR_US + 90100, 90200);
    struct clock_gap best = clock_gap_better(clock_gap_better(CLOCK_GAP_UNKNOWN, quick), slow);
    assert_int_equal(clock_gap_shift_ms(best, 0), HOUR_US / US_PER_MS);
}

static void a_step_shows_and_drift_does_not(void **state)
{
    (void)state;
    struct clock_gap first = clock_gap_measured(0, 100, 200);
    for (int64_t moved_us = -US_PER_SECOND; moved_us <= US_PER_SECOND;
         moved_us += 2 * US_PER_SECOND) {
        struct clock_gap later = clock_gap_measured(HOUR_US, HOUR_US + moved_us, HOUR_US + 200);
        assert_true(clock_gap_has_changed(first, later, US_PER_SECOND));
        assert_false(clock_gap_has_changed(first, later, HOUR_US));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dates_stay_where_the_clocks_may_agree),
        cmocka_unit_test(the_shortest_round_trip_counts),
        cmocka_unit_test(a_step_shows_and_drift_does_not),
    };
    return cmocka_run_group_tests_name("clock gap", tests, NULL, NULL);
}
