/* A primary that restarts without its data. */
#include "node/tests/sim/cases.h"

/* Replica 1 has ten keys and replica 2 has twenty. The primary is down. */
static struct sim *cluster_after_a_crash(const char *directives)
{
    struct sim *sim = case_create(3, directives);
    machine_fill(&sim->machines[0], 10);
    sim_converge(sim);
    network_set(sim, 0, 1, (struct route){.cut = true});
    machine_fill(&sim->machines[0], 19);
    assert_reply(&sim->machines[0], "SET k v PX 60000", OK);
    sim_run_for(sim, 5);
    machine_crash(&sim->machines[0]);
    network_heal(sim);
    sim_run_for(sim, 100);
    return sim;
}

/* The primary is back, and the furthest replica has not reached it yet. */
static struct sim *cluster_with_a_late_replica(void)
{
    struct sim *sim = cluster_after_a_crash("");
    network_set(sim, 0, 2, (struct route){.cut = true});
    operator_wipe(&sim->machines[0]);
    machine_start(&sim->machines[0], NULL);
    sim_run_for(sim, 1000);
    return sim;
}

static void assert_key_counts(struct sim *sim, const char *expected)
{
    sim_converge(sim);
    EACH_MACHINE (sim, machine)
        assert_reply(machine, "DBSIZE", expected);
}

static void primary_recovers_data_and_time_from_its_furthest_replica(void **state)
{
    (void)state;
    struct sim *sim = cluster_after_a_crash("");
    struct machine *primary = &sim->machines[0];
    machine_step_clock(primary, -3600 * US_PER_SECOND);
    operator_wipe(primary);
    machine_start(primary, NULL);
    assert_string_equal(machine_call(primary, WRITER, "APPEND k w"), "");
    sim_run_for(sim, 400);
    assert_string_equal(machine_poll(primary, WRITER), ":2\r\n");
    assert_in_range(integer_of(machine_call(primary, OPERATOR, "PTTL k")), 59400, 59500);
    assert_key_counts(sim, ":20\r\n");
    assert_int_equal(machine_info(primary, "sync_recoveries"), 1);
    case_destroy(sim);
}

static void primary_that_had_replicas_waits_for_the_last_of_them(void **state)
{
    (void)state;
    struct sim *sim = cluster_after_a_crash("");
    struct machine *primary = &sim->machines[0];
    network_set(sim, 0, 2, (struct route){.cut = true});
    machine_start(primary, NULL);
    machine_call(primary, WRITER, "APPEND k w");
    sim_run_for(sim, 2000);
    assert_string_equal(machine_poll(primary, WRITER), "");
    network_heal(sim);
    sim_run_for(sim, 100);
    assert_string_equal(machine_poll(primary, WRITER), ":2\r\n");
    assert_key_counts(sim, ":20\r\n");
    case_destroy(sim);
}

static void replica_that_the_note_lacks_gets_the_short_wait(void **state)
{
    (void)state;
    struct sim *sim = case_create(3, "");
    struct machine *primary = &sim->machines[0];
    machine_crash(&sim->machines[2]);
    machine_crash(primary);
    operator_wipe(primary);
    machine_start(primary, NULL);
    sim_converge(sim);
    sim_run_for(sim, 300);
    machine_crash(&sim->machines[1]);
    assert_reply(primary, "SET k v", OK);
    primary->disk.is_full = true;
    machine_start(&sim->machines[2], primary);
    sim_converge(sim);
    machine_crash(primary);
    network_set(sim, 0, 2, (struct route){.cut = true});
    machine_start(primary, NULL);
    machine_start(&sim->machines[1], primary);
    machine_call(primary, WRITER, "APPEND k w");
    sim_run_for(sim, 100);
    network_heal(sim);
    sim_run_for(sim, 500);
    assert_string_equal(machine_poll(primary, WRITER), ":2\r\n");
    case_destroy(sim);
}

static void late_replica_is_still_recovered_from_if_nobody_has_written(void **state)
{
    (void)state;
    struct sim *sim = cluster_with_a_late_replica();
    assert_reply(&sim->machines[0], "DBSIZE;PUBLISH c m", ":10\r\n:0\r\n");
    network_heal(sim);
    assert_key_counts(sim, ":20\r\n");
    case_destroy(sim);
}

static void replica_that_comes_after_a_write_follows_and_logs_its_loss(void **state)
{
    (void)state;
    struct sim *sim = cluster_with_a_late_replica();
    assert_reply(&sim->machines[0], "SET fresh v", OK);
    network_heal(sim);
    assert_key_counts(sim, ":11\r\n");
    assert_true(machine_has_logged(&sim->machines[2], "replaces the 20 keys held here"));
    case_destroy(sim);
}

static void late_replica_does_not_bring_back_a_key_that_a_client_deleted(void **state)
{
    (void)state;
    struct sim *sim = cluster_with_a_late_replica();
    assert_reply(&sim->machines[0], "DEL k", ":0\r\n");
    network_heal(sim);
    assert_key_counts(sim, ":10\r\n");
    case_destroy(sim);
}

static void blocked_client_neither_prevents_a_recovery_nor_pops_from_it(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "");
    struct machine *primary = &sim->machines[0];
    assert_reply(primary, "RPUSH jobs a", ":1\r\n");
    sim_converge(sim);
    machine_crash(primary);
    network_set(sim, 0, 1, (struct route){.cut = true});
    operator_wipe(primary);
    machine_start(primary, NULL);
    sim_run_for(sim, 1000);
    assert_string_equal(machine_call(primary, WRITER, "BLPOP jobs 0"), "");
    network_heal(sim);
    assert_key_counts(sim, ":1\r\n");
    assert_starts_with(machine_poll(primary, WRITER), "-LOADING");
    case_destroy(sim);
}

static void replica_finds_a_primary_that_came_back_from_a_power_cut(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "");
    struct machine *primary = &sim->machines[0];
    assert_reply(primary, "SET k v", OK);
    sim_converge(sim);
    machine_crash(primary);
    network_lose_goodbyes(primary);
    sim_run_for(sim, 500);
    machine_start(primary, NULL);
    machine_call(primary, WRITER, "APPEND k w");
    sim_run_for(sim, 3100);
    assert_string_equal(machine_poll(primary, WRITER), ":2\r\n");
    case_destroy(sim);
}

static void explicit_replicaof_never_makes_a_primary_recover(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "");
    machine_crash(&sim->machines[1]);
    machine_fill(&sim->machines[0], 10);
    machine_start(&sim->machines[1], NULL);
    cluster_settle_on(&sim->machines[1]);
    assert_key_counts(sim, ":0\r\n");
    case_destroy(sim);
}

static void recovery_can_be_switched_off(void **state)
{
    (void)state;
    struct sim *sim = cluster_after_a_crash("recover-from-replicas no");
    machine_start(&sim->machines[0], NULL);
    assert_reply(&sim->machines[0], "DEL k", ":0\r\n");
    assert_key_counts(sim, ":0\r\n");
    case_destroy(sim);
}

static void donor_that_dies_is_replaced_by_the_next_replica(void **state)
{
    (void)state;
    struct sim *sim = cluster_after_a_crash("");
    struct machine *primary = &sim->machines[0];
    sim->window_bytes = 200;
    machine_start(primary, NULL);
    for (int i = 0; i < 500 && !replication_upstream_is(replication_on(primary), LINK_LOADING); i++)
        sim_run_for(sim, 1);
    assert_refused(primary, "GET k", "-LOADING");
    machine_crash(&sim->machines[2]);
    sim_converge(sim);
    assert_reply(primary, "DBSIZE", ":10\r\n");
    case_destroy(sim);
}

static void primary_that_may_be_behind_holds_reads(void **state)
{
    (void)state;
    struct sim *sim = cluster_after_a_crash("");
    struct machine *primary = &sim->machines[0];
    network_set(sim, 0, 2, (struct route){.cut = true});
    machine_start(primary, NULL);
    assert_string_equal(machine_call(primary, WRITER, "DBSIZE"), "");
    sim_run_for(sim, 4900);
    assert_string_equal(machine_poll(primary, WRITER), "");
    sim_run_for(sim, 150);
    assert_string_not_equal(machine_poll(primary, WRITER), ":0\r\n");
    assert_reply(primary, "DBSIZE", ":10\r\n");
    case_destroy(sim);
}

static void assert_time_is_true(struct sim *sim, int64_t deadline_us)
{
    int64_t ttl_ms = (deadline_us - sim->now_us) / US_PER_MS;
    EACH_MACHINE (sim, machine) {
        if (machine_is_running(machine))
            assert_in_range(integer_of(machine_call(machine, OPERATOR, "PTTL k")), ttl_ms - 200,
                            ttl_ms + 200);
    }
}

static void replica_that_was_held_does_not_take_the_wait_for_a_round_trip(void **state)
{
    (void)state;
    struct sim *sim = cluster_after_a_crash("");
    int64_t deadline_us = sim->now_us + 59900 * US_PER_MS;
    network_set(sim, 0, 2, (struct route){.cut = true});
    machine_start(&sim->machines[0], NULL);
    sim_run_for(sim, 1000);
    network_heal(sim);
    sim_run_for(sim, 300);
    assert_time_is_true(sim, deadline_us);
    case_destroy(sim);
}

static void source_that_pauses_before_it_answers_takes_no_time_from_the_keys(void **state)
{
    (void)state;
    struct sim *sim = cluster_after_a_crash("");
    int64_t deadline_us = sim->now_us + 59900 * US_PER_MS;
    machine_crash(&sim->machines[1]);
    machine_start(&sim->machines[0], NULL);
    sim_run_for(sim, 1000);
    sim->machines[2].is_paused = true;
    sim_run_for(sim, 20000);
    sim->machines[2].is_paused = false;
    sim_run_for(sim, 500);
    assert_time_is_true(sim, deadline_us);
    case_destroy(sim);
}

static void replica_that_starts_beside_a_paused_primary_hides_no_live_key(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "");
    int64_t deadline_us = sim->now_us + 60 * US_PER_SECOND;
    assert_reply(&sim->machines[0], "SET k v EX 60", OK);
    machine_crash(&sim->machines[1]);
    sim->machines[0].is_paused = true;
    machine_start(&sim->machines[1], &sim->machines[0]);
    sim_run_for(sim, 20000);
    sim->machines[0].is_paused = false;
    sim_run_for(sim, 500);
    assert_time_is_true(sim, deadline_us);
    case_destroy(sim);
}

static void source_that_stalls_is_left_for_an_equal_one(void **state)
{
    (void)state;
    struct sim *sim = case_create(3, "");
    struct machine *primary = &sim->machines[0];
    machine_fill(primary, 200);
    sim_converge(sim);
    machine_crash(primary);
    sim->window_bytes = 500;
    machine_start(primary, NULL);
    while (!replication_upstream_is(replication_on(primary), LINK_LOADING))
        sim_run_for(sim, 1);
    int source = replication_on(primary)->upstream.stream->address.port - FIRST_PORT;
    sim->machines[source].is_paused = true;
    sim_run_for(sim, 2600);
    assert_reply(primary, "DBSIZE", ":200\r\n");
    case_destroy(sim);
}

/* The primary and the middle both lose their data, with their notes or without. */
static void question_is_passed_down_a_chain(void **state)
{
    (void)state;
    for (int round = 0; round < 4; round++) {
        struct sim *sim = case_create(4, "");
        struct machine *primary = &sim->machines[0];
        machine_follow(&sim->machines[2], &sim->machines[1]);
        machine_follow(&sim->machines[3], &sim->machines[2]);
        machine_fill(primary, 10);
        sim_converge(sim);
        sim_run_for(sim, 100);
        for (int i = 0; i < 3; i++) {
            machine_crash(&sim->machines[i]);
            if (round % 2 == 1)
                operator_wipe(&sim->machines[i]);
        }
        for (int step = 0; step < 3; step++) {
            int i = round < 2 ? step : 2 - step;
            machine_start(&sim->machines[i], i > 0 ? &sim->machines[i - 1] : NULL);
            sim_run_for(sim, 20);
        }
        if (round % 2 == 0)
            machine_call(primary, WRITER, "DEL absent");
        sim_run_for(sim, 6000);
        assert_key_counts(sim, ":10\r\n");
        case_destroy(sim);
    }
}

static void what_a_detached_node_took_from_clients_is_not_recovered(void **state)
{
    (void)state;
    struct sim *sim = case_create(3, "");
    struct machine *primary = &sim->machines[0];
    struct machine *middle = &sim->machines[1];
    machine_follow(&sim->machines[2], middle);
    assert_reply(middle, "REPLICAOF NO ONE;SET stray v", OK OK);
    sim_run_for(sim, 200);
    assert_reply(&sim->machines[2], "GET stray", VALUE("v"));
    machine_crash(primary);
    machine_crash(middle);
    machine_start(middle, primary);
    machine_start(primary, NULL);
    assert_key_counts(sim, ":0\r\n");
    case_destroy(sim);
}

int run_recovery_cases(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(primary_recovers_data_and_time_from_its_furthest_replica),
        cmocka_unit_test(primary_that_had_replicas_waits_for_the_last_of_them),
        cmocka_unit_test(replica_that_the_note_lacks_gets_the_short_wait),
        cmocka_unit_test(late_replica_is_still_recovered_from_if_nobody_has_written),
        cmocka_unit_test(replica_that_comes_after_a_write_follows_and_logs_its_loss),
        cmocka_unit_test(late_replica_does_not_bring_back_a_key_that_a_client_deleted),
        cmocka_unit_test(blocked_client_neither_prevents_a_recovery_nor_pops_from_it),
        cmocka_unit_test(replica_finds_a_primary_that_came_back_from_a_power_cut),
        cmocka_unit_test(explicit_replicaof_never_makes_a_primary_recover),
        cmocka_unit_test(recovery_can_be_switched_off),
        cmocka_unit_test(donor_that_dies_is_replaced_by_the_next_replica),
        cmocka_unit_test(primary_that_may_be_behind_holds_reads),
        cmocka_unit_test(replica_that_was_held_does_not_take_the_wait_for_a_round_trip),
        cmocka_unit_test(source_that_pauses_before_it_answers_takes_no_time_from_the_keys),
        cmocka_unit_test(replica_that_starts_beside_a_paused_primary_hides_no_live_key),
        cmocka_unit_test(source_that_stalls_is_left_for_an_equal_one),
        cmocka_unit_test(question_is_passed_down_a_chain),
        cmocka_unit_test(what_a_detached_node_took_from_clients_is_not_recovered),
    };
    return cmocka_run_group_tests_name("recovery", tests, NULL, NULL);
}
