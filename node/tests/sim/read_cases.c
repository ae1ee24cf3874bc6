/* What a replica answers: its clock, its staleness bound and LAPSE.AWAIT. */
#include "node/tests/sim/cases.h"

#define HOUR_US (3600 * US_PER_SECOND)

static int64_t ttl_ms(struct machine *machine)
{
    return integer_of(machine_call(machine, OPERATOR, "PTTL k"));
}

static void replica_hides_an_expired_key_and_keeps_it_for_the_primary(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "");
    struct machine *replica = &sim->machines[1];
    assert_reply(&sim->machines[0], "SET k v PX 100", OK);
    sim_run_for(sim, 1);
    network_set(sim, 0, 1, (struct route){.stalled = true});
    sim_run_for(sim, 80);
    assert_reply(replica, "GET k", VALUE("v"));
    sim_run_for(sim, 20);
    assert_reply(replica, "GET k;EXISTS k;TTL k;DBSIZE", NIL ":0\r\n:-2\r\n:1\r\n");
    assert_refused(replica, "DEL k", "-READONLY");
    network_heal(sim);
    sim_run_for(sim, 2);
    assert_reply(replica, "DBSIZE", ":0\r\n");
    case_destroy(sim);
}

static void replicas_wall_clock_changes_no_answer(void **state)
{
    (void)state;
    for (int sign = -1; sign <= 1; sign += 2) {
        struct sim *sim = case_create(2, "");
        struct machine *replica = &sim->machines[1];
        assert_reply(&sim->machines[0], "SET k v PX 5000", OK);
        machine_step_clock(replica, sign * HOUR_US);
        sim_run_for(sim, 1000);
        assert_in_range(ttl_ms(replica), 3980, 4001);
        assert_in_range(-sign * machine_info(replica, "primary_clock_offset_ms"), 3599980, 3600020);
        assert_reply(replica, "REPLICAOF NO ONE", OK);
        sim_run_for(sim, 1000);
        assert_in_range(ttl_ms(replica), 2980, 3002);
        sim_run_for(sim, 3010);
        assert_reply(replica, "DBSIZE", ":0\r\n");
        case_destroy(sim);
    }
}

static void forward_step_of_the_primarys_clock_is_followed_at_once(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "");
    struct machine *primary = &sim->machines[0];
    assert_reply(primary, "SET k v PX 60000", OK);
    machine_step_clock(primary, 20 * US_PER_SECOND);
    assert_in_range(ttl_ms(primary), 39999, 40001);
    sim_run_for(sim, 5);
    assert_in_range(ttl_ms(&sim->machines[1]), 39980, 39996);
    assert_in_range(machine_info(&sim->machines[1], "replica_lag_ms"), 0, 20);
    case_destroy(sim);
}

static void backward_step_of_the_primarys_clock_is_slewed_away(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "");
    struct machine *primary = &sim->machines[0];
    assert_reply(primary, "SET k v PX 60000", OK);
    machine_step_clock(primary, -20 * US_PER_MS);
    assert_int_equal(ttl_ms(primary), 60000);
    sim_run_for(sim, 10000);
    assert_in_range(machine_info(primary, "primary_clock_offset_ms"), 9, 10);
    sim_run_for(sim, 10100);
    assert_int_equal(machine_info(primary, "primary_clock_offset_ms"), 0);
    case_destroy(sim);
}

static void bound_trips_on_a_closed_a_stalled_and_a_slow_link(void **state)
{
    (void)state;
    const struct route faults[] = {{.cut = true}, {.stalled = true}, {.delay_us = 800 * US_PER_MS}};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        struct sim *sim = case_create(2, "replica-max-lag-ms 500");
        struct machine *replica = &sim->machines[1];
        sim->routes[0][1] = faults[i];
        sim_run_for(sim, 350);
        assert_reply(replica, "GET k", NIL);
        sim_run_for(sim, 160);
        assert_refused(replica, "GET k", "-MASTERDOWN This replica may be ");
        sim_run_for(sim, 2000);
        assert_refused(replica, "GET k", "-MASTERDOWN");
        assert_reply(replica, "PUBLISH c m", ":0\r\n");
        assert_true(machine_info(replica, "replica_lag_ms") >= 800);
        machine_configure(replica, "replica-max-lag-ms", "0");
        assert_reply(replica, "GET k", NIL);
        machine_configure(replica, "replica-max-lag-ms", "500");
        network_heal(sim);
        sim_converge(sim);
        assert_reply(replica, "GET k", NIL);
        case_destroy(sim);
    }
}

static void idle_link_never_trips_a_tight_bound(void **state)
{
    (void)state;
    struct sim *sim = case_create(3, "");
    struct machine *last = &sim->machines[2];
    machine_follow(last, &sim->machines[1]);
    machine_configure(last, "replica-max-lag-ms", "20");
    sim_run_for(sim, 200);
    sim_run_for(sim, 200);
    for (int i = 0; i < 2000; i++) {
        sim_run_for(sim, 1);
        assert_string_equal(machine_call(last, READER, "GET k"), NIL);
    }
    case_destroy(sim);
}

static void serve_stale_data_no_refuses_as_soon_as_the_link_is_down(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "replica-serve-stale-data no");
    assert_reply(&sim->machines[1], "GET k", NIL);
    network_set(sim, 0, 1, (struct route){.cut = true});
    sim_step(sim, 1);
    assert_refused(&sim->machines[1], "GET k", "-MASTERDOWN Link with MASTER is down");
    case_destroy(sim);
}

static void await_holds_the_read_behind_it_until_the_write_has_come(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "");
    struct machine *replica = &sim->machines[1];
    char token[POSITION_TOKEN_SIZE];
    sim->routes[0][1].delay_us = 50 * US_PER_MS;
    assert_reply(&sim->machines[0], "SET k v", OK);
    machine_token(&sim->machines[0], token);
    machine_call(replica, WRITER, "LAPSE.AWAIT %s 10", token);
    assert_string_equal(machine_call(replica, OPERATOR, "LAPSE.AWAIT %s 0;GET k", token), "");
    sim_run_for(sim, 49);
    assert_starts_with(machine_poll(replica, WRITER), "-TIMEOUT");
    assert_string_equal(machine_poll(replica, OPERATOR), "");
    sim_run_for(sim, 2);
    assert_string_equal(machine_poll(replica, OPERATOR), OK VALUE("v"));
    case_destroy(sim);
}

static void token_survives_a_failover_only_if_its_writes_did(void **state)
{
    (void)state;
    struct sim *sim = case_create(3, "");
    char kept[POSITION_TOKEN_SIZE];
    char lost[POSITION_TOKEN_SIZE];
    assert_reply(&sim->machines[0], "SET k 1", OK);
    machine_token(&sim->machines[0], kept);
    sim_converge(sim);
    network_set(sim, 0, 1, (struct route){.cut = true});
    network_set(sim, 0, 2, (struct route){.cut = true});
    assert_reply(&sim->machines[0], "SET k 2", OK);
    machine_token(&sim->machines[0], lost);
    machine_call(&sim->machines[2], WRITER, "LAPSE.AWAIT %s 0", lost);
    assert_reply(&sim->machines[1], "REPLICAOF NO ONE", OK);
    machine_fill(&sim->machines[1], 10);
    network_heal(sim);
    machine_crash(&sim->machines[0]);
    cluster_settle_on(&sim->machines[1]);
    assert_starts_with(machine_poll(&sim->machines[2], WRITER), "-LOST");
    for (int i = 1; i <= 2; i++) {
        assert_string_equal(machine_call(&sim->machines[i], WRITER, "LAPSE.AWAIT %s 9", kept), OK);
        assert_starts_with(machine_call(&sim->machines[i], WRITER, "LAPSE.AWAIT %s 9", lost),
                           "-LOST");
    }
    case_destroy(sim);
}

static void malformed_token_or_timeout_is_refused(void **state)
{
    (void)state;
    static const char *const tokens[] = {
        "0",
        "0123456789abcdef+0000000000000001",
        "0123456789abcdeg-0000000000000001",
        "0123456789abcdef--000000000000001",
        "0123456789abcdef-00000000000000011",
    };
    struct sim *sim = case_create(1, "");
    struct machine *node = &sim->machines[0];
    for (size_t i = 0; i < COUNT_OF(tokens); i++)
        assert_starts_with(machine_call(node, OPERATOR, "LAPSE.AWAIT %s 1", tokens[i]),
                           "-ERR Invalid token");
    assert_refused(node, "LAPSE.AWAIT 0123456789abcdef-0000000000000001 -1", "-ERR timeout");
    assert_refused(node, "LAPSE.AWAIT 0123456789abcdef-0000000000000001 1", "-LOST");
    case_destroy(sim);
}

int run_read_cases(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(replica_hides_an_expired_key_and_keeps_it_for_the_primary),
        cmocka_unit_test(replicas_wall_clock_changes_no_answer),
        cmocka_unit_test(forward_step_of_the_primarys_clock_is_followed_at_once),
        cmocka_unit_test(backward_step_of_the_primarys_clock_is_slewed_away),
        cmocka_unit_test(bound_trips_on_a_closed_a_stalled_and_a_slow_link),
        cmocka_unit_test(idle_link_never_trips_a_tight_bound),
        cmocka_unit_test(serve_stale_data_no_refuses_as_soon_as_the_link_is_down),
        cmocka_unit_test(await_holds_the_read_behind_it_until_the_write_has_come),
        cmocka_unit_test(token_survives_a_failover_only_if_its_writes_did),
        cmocka_unit_test(malformed_token_or_timeout_is_refused),
    };
    return cmocka_run_group_tests_name("reads", tests, NULL, NULL);
}
