/* Reading two clocks, in a process that is paused between them. */
#include "node/server/state/clocks.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    GAP_US = 1000000000,
    PAUSE_US = 50000,
};

static const struct instant LAST = {GAP_US, 0};

static int64_t read_mock_us(clockid_t clock)
{
    check_expected(clock);
    return mock_type(int64_t);
}

static void will_read(int64_t wall_us, int64_t monotonic_us)
{
    expect_value(read_mock_us, clock, CLOCK_REALTIME);
    will_return(read_mock_us, wall_us);
    expect_value(read_mock_us, clock, CLOCK_BOOTTIME);
    will_return(read_mock_us, monotonic_us);
}

static void assert_reads(int64_t wall_us, int64_t monotonic_us)
{
    struct instant now = clocks_read(read_mock_us, LAST);
    assert_int_equal(now.wall_us, wall_us);
    assert_int_equal(now.monotonic_us, monotonic_us);
}

static void clocks_that_keep_step_are_read_once(void **state)
{
    (void)state;
    will_read(GAP_US + 7000, 7000 + CLOCKS_AGREE_US);
    assert_reads(GAP_US + 7000, 7000 + CLOCKS_AGREE_US);
}

static void a_pause_between_the_clocks_is_no_step(void **state)
{
    (void)state;
    will_read(GAP_US, PAUSE_US);
    will_read(GAP_US + PAUSE_US, PAUSE_US);
    will_read(GAP_US + PAUSE_US + 1, PAUSE_US + 1);
    assert_reads(GAP_US + PAUSE_US + 1, PAUSE_US + 1);
}

static void a_step_either_way_counts_when_it_is_seen_twice(void **state)
{
    (void)state;
    for (int64_t sign = -1; sign <= 1; sign += 2) {
        int64_t wall_us = GAP_US + sign * (CLOCKS_AGREE_US + 1);
        will_read(wall_us, 0);
        will_read(wall_us + 1, 1);
        assert_reads(wall_us + 1, 1);
    }
}

static void a_clock_that_never_settles_is_given_up_on(void **state)
{
    (void)state;
    for (int64_t i = 1; i <= CLOCKS_READINGS_MAX; i++)
        will_read(GAP_US + i * PAUSE_US, 0);
    assert_reads(GAP_US + CLOCKS_READINGS_MAX * PAUSE_US, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(clocks_that_keep_step_are_read_once),
        cmocka_unit_test(a_pause_between_the_clocks_is_no_step),
        cmocka_unit_test(a_step_either_way_counts_when_it_is_seen_twice),
        cmocka_unit_test(a_clock_that_never_settles_is_given_up_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
