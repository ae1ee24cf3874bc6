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
    case_destroy(sim);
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
    case_destroy(sim);
}

static int64_t ask(struct machine *machine, const char *command)
{
    return integer_of(machine_call(machine, OPERATOR, "%s", command));
}

static void downtime_counts_after_the_clock_was_set_back(void **state)
{
    (void)state;
    struct sim *sim = cluster_with_files(1, SNAPSHOTS, "");
    struct machine *node = &sim->machines[0];
    assert_reply(node, "SET k v PX 20000", OK);
    assert_true(operator_save(node));
    machine_step_clock(node, -MINUTE_US);
    sim_run_for(sim, 3000);
    machine_crash(node);
    sim_run_for(sim, 8000);
    operator_start(node);
    assert_in_range(ask(node, "PTTL k"), 8600, 8800);
    case_destroy(sim);
}

static void primary_whose_clock_changed_while_it_was_down_asks_a_replica(void **state)
{
    (void)state;
    for (int sign = -1; sign <= 1; sign += 2) {
        struct sim *sim = cluster_with_files(2, SNAPSHOTS, "");
        struct machine *primary = &sim->machines[0];
        assert_reply(primary, "SET k v PX 20000", OK);
        int64_t set_at_us = sim->now_us;
        sim_converge(sim);
        assert_true(operator_stop(primary));
        machine_step_clock(primary, sign * DAY_US);
        sim_run_for(sim, 8000);
        operator_start(primary);
        sim_converge(sim);
        int64_t left_ms = 20000 - (sim->now_us - set_at_us) / US_PER_MS;
        EACH_MACHINE (sim, machine)
            assert_in_range(ask(machine, "PTTL k"), left_ms - 100, left_ms + 100);
        assert_int_equal(machine_info(primary, "sync_recoveries"), 0);
        machine_write(primary, 20);
        case_destroy(sim);
    }
}

static void replica_that_hears_of_a_step_late_does_not_tell_the_time(void **state)
{
    (void)state;
    struct sim *sim = cluster_with_files(2, SNAPSHOTS, "");
    struct machine *primary = &sim->machines[0];
    sim->machines[1].is_paused = true;
    machine_step_clock(primary, MINUTE_US);
    assert_reply(primary, "SET k v PX 20000", OK);
    assert_true(operator_save(primary));
    machine_crash(primary);
    sim_run_for(sim, 8000);
    sim->machines[1].is_paused = false;
    sim_run_for(sim, 1);
    operator_start(primary);
    assert_in_range(ask(primary, "PTTL k"), 11000, 12000);
    case_destroy(sim);
}

/* Neither can tell whose clock is wrong. The replica has a write that the primary's file lacks. */
static void one_clock_that_boots_ahead_takes_no_keys_in_a_recovery(void **state)
{
    (void)state;
    for (int ahead = 0; ahead < 2; ahead++) {
        struct sim *sim = cluster_with_files(2, SNAPSHOTS, "");
        struct machine *primary = &sim->machines[0];
        struct machine *replica = &sim->machines[1];
        assert_reply(primary, "SET k v PX 20000", OK);
        assert_true(operator_save(primary));
        assert_reply(primary, "SET unsaved v", OK);
        sim_converge(sim);
        machine_crash(primary);
        assert_true(operator_stop(replica));
        machine_step_clock(&sim->machines[ahead], DAY_US);
        sim_run_for(sim, 8000);
        operator_start(replica);
        operator_start(primary);
        sim_converge(sim);
        assert_int_equal(machine_info(primary, "sync_recoveries"), 1);
        EACH_MACHINE (sim, machine)
            assert_in_range(ask(machine, "PTTL k"), 11000, 12000);
        case_destroy(sim);
    }
}

static void date_holds_to_the_millisecond_over_failovers_and_restarts(void **state)
{
    (void)state;
    struct sim *sim = cluster_with_files(2, SNAPSHOTS, "");
    struct machine *primary = &sim->machines[0];
    struct machine *next = &sim->machines[1];
    machine_step_clock(next, 30 * US_PER_MS);
    int64_t date_ms = machine_wall_ms(primary) + 3600000;
    machine_call(primary, OPERATOR, "SET k v PXAT %" PRId64, date_ms);
    machine_step_clock(primary, -MINUTE_US);
    assert_int_equal(ask(primary, "PEXPIRETIME k"), date_ms - 60000);
    machine_step_clock(primary, MINUTE_US);
    sim_converge(sim);
    assert_int_equal(ask(next, "PEXPIRETIME k"), date_ms);
    machine_crash(primary);
    operator_promote(next);
    assert_int_equal(ask(next, "PEXPIRETIME k"), date_ms);
    assert_true(operator_stop(next));
    operator_start(next);
    assert_int_equal(ask(next, "PEXPIRETIME k"), date_ms);
    case_destroy(sim);
}

static void sync_that_breaks_off_leaves_the_old_data_its_own_clock(void **state)
{
    (void)state;
    struct sim *sim = sim_create(1, 2, "");
    struct machine *node = &sim->machines[0];
    struct machine *other_primary = &sim->machines[1];
    other_primary->skew_us = DAY_US;
    operator_start(node);
    operator_start(other_primary);
    assert_reply(node, "SET k v PX 60000", OK);
    machine_fill(other_primary, 500);
    sim->window_bytes = 500;
    machine_follow(node, other_primary);
    sim_run_for(sim, 20);
    assert_int_equal(machine_info(node, "master_sync_in_progress"), 1);
    operator_promote(node);
    assert_in_range(ask(node, "PTTL k"), 59900, 60000);
    case_destroy(sim);
}

int run_date_cases(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dates_are_right_again_once_the_clock_is),
        cmocka_unit_test(no_ttl_jumps_when_the_successor_of_a_slow_primary_restarts),
        cmocka_unit_test(downtime_counts_after_the_clock_was_set_back),
        cmocka_unit_test(primary_whose_clock_changed_while_it_was_down_asks_a_replica),
        cmocka_unit_test(replica_that_hears_of_a_step_late_does_not_tell_the_time),
        cmocka_unit_test(one_clock_that_boots_ahead_takes_no_keys_in_a_recovery),
        cmocka_unit_test(date_holds_to_the_millisecond_over_failovers_and_restarts),
        cmocka_unit_test(sync_that_breaks_off_leaves_the_old_data_its_own_clock),
    };
    return cmocka_run_group_tests_name("dates", tests, NULL, NULL);
}
