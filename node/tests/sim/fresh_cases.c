/* replica-reads fresh. */
#include "node/tests/sim/cases.h"

#define FRESH "replica-reads fresh\nreplica-wait-ms 400"
#define TIMED_OUT "-MASTERDOWN replica-reads is fresh, and the primary did not answer"

static const struct route SLOW = {.delay_us = 50 * US_PER_MS};

static void a_read_takes_one_round_trip_also_while_a_question_is_out(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, FRESH);
    struct machine *replica = &sim->machines[1];
    network_set(sim, 0, 1, SLOW);
    assert_reply(&sim->machines[0], "SET k 1", OK);
    assert_string_equal(machine_call(replica, WRITER, "GET k"), "");
    sim_run_for(sim, 60);
    assert_reply(&sim->machines[0], "SET k 2", OK);
    assert_reply(replica, "GET k", "");
    sim_run_for(sim, 42);
    assert_string_equal(machine_poll(replica, WRITER), VALUE("1"));
    sim_run_for(sim, 55);
    assert_string_equal(machine_poll(replica, OPERATOR), "");
    sim_run_for(sim, 5);
    assert_string_equal(machine_poll(replica, OPERATOR), VALUE("2"));
    case_destroy(sim);
}

static void a_read_is_refused_when_its_time_is_up_and_then_so_is_ping(void **state)
{
    (void)state;
    const struct route faults[] = {{.cut = true}, {.stalled = true}};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        struct sim *sim = case_create(2, FRESH);
        struct machine *replica = &sim->machines[1];
        network_set(sim, 0, 1, faults[i]);
        assert_reply(replica, "PING;GET k", "+PONG\r\n");
        sim_run_for(sim, 390);
        assert_string_equal(machine_poll(replica, OPERATOR), "");
        sim_run_for(sim, 12);
        assert_starts_with(machine_poll(replica, OPERATOR), TIMED_OUT);
        sim_run_for(sim, 110);
        assert_refused(replica, "PING", "-MASTERDOWN replica-reads is fresh");
        assert_reply(replica, "GET k", "");
        network_heal(sim);
        sim_run_for(sim, 150);
        assert_reply(replica, "PING", NIL "+PONG\r\n");
        case_destroy(sim);
    }
}

static void a_key_is_judged_by_the_primarys_time(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, FRESH);
    struct machine *replica = &sim->machines[1];
    sim->routes[0][1] = SLOW;
    assert_reply(&sim->machines[0], "SET k v PX 20", OK);
    assert_reply(replica, "GET k", "");
    sim_run_for(sim, 15);
    assert_reply(&sim->machines[0], "PEXPIRE k 20", ":1\r\n");
    sim_run_for(sim, 21);
    assert_string_equal(machine_call(replica, WRITER, "GET k"), "");
    sim_run_for(sim, 60);
    assert_string_equal(machine_poll(replica, OPERATOR), VALUE("v"));
    assert_string_equal(machine_poll(replica, WRITER), NIL);
    case_destroy(sim);
}

static void reads_go_on_through_a_planned_failover(void **state)
{
    (void)state;
    struct sim *sim = case_create(3, FRESH);
    network_set(sim, 0, 2, (struct route){.delay_us = 10 * US_PER_MS});
    assert_reply(&sim->machines[0], "SET k 1;FAILOVER TO " SIM_HOST " 7001", OK OK);
    assert_reply(&sim->machines[2], "GET k", "");
    sim_run_for(sim, 200);
    assert_reply(&sim->machines[1], "SET k 2", OK);
    assert_reply(&sim->machines[2], "GET k", VALUE("1"));
    sim_run_for(sim, 30);
    assert_string_equal(machine_poll(&sim->machines[2], OPERATOR), VALUE("2"));
    case_destroy(sim);
}

static void held_reads_run_when_the_node_needs_no_answer_any_more(void **state)
{
    (void)state;
    const char *const orders[] = {"REPLICAOF NO ONE", "CONFIG SET replica-reads bounded"};
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        struct sim *sim = case_create(2, FRESH);
        struct machine *replica = &sim->machines[1];
        network_set(sim, 0, 1, (struct route){.stalled = true});
        assert_string_equal(machine_call(replica, WRITER, "GET k"), "");
        assert_reply(replica, orders[i], OK);
        assert_string_equal(machine_poll(replica, WRITER), NIL);
        case_destroy(sim);
    }
}

static void a_primary_that_may_not_serve_gives_no_answer(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, FRESH);
    struct recovery *recovery = &replication_on(&sim->machines[0])->recovery;
    uint64_t absent = UNKNOWN_REPLICAS;
    replication_await_replicas(replication_on(&sim->machines[0]), &absent, 1, false);
    assert_reply(&sim->machines[1], "GET k", "");
    sim_run_for(sim, 100);
    assert_true(recovery->waiting);
    assert_true(replication_follows_primary(replication_on(&sim->machines[1])));
    assert_string_equal(machine_poll(&sim->machines[1], OPERATOR), "");
    case_destroy(sim);
}

/* The answer on which it began went with its link. */
static void a_blocked_read_asks_again_on_a_new_link(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, FRESH);
    struct machine *replica = &sim->machines[1];
    assert_reply(replica, "XREAD BLOCK 0 STREAMS s 0", "");
    sim_run_for(sim, 5);
    network_set(sim, 0, 1, (struct route){.cut = true});
    sim_run_for(sim, 5);
    machine_call(&sim->machines[0], OPERATOR, "XADD s 1-1 f v");
    network_set(sim, 0, 1, SLOW);
    while (store_key_count(replica->process->store) == 0)
        sim_run_for(sim, 1);
    sim_run_for(sim, 90);
    assert_string_equal(machine_poll(replica, OPERATOR), "");
    sim_run_for(sim, 15);
    assert_starts_with(machine_poll(replica, OPERATOR), "*1\r\n*2\r\n" VALUE("s"));
    case_destroy(sim);
}

int run_fresh_cases(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_read_takes_one_round_trip_also_while_a_question_is_out),
        cmocka_unit_test(a_read_is_refused_when_its_time_is_up_and_then_so_is_ping),
        cmocka_unit_test(a_key_is_judged_by_the_primarys_time),
        cmocka_unit_test(reads_go_on_through_a_planned_failover),
        cmocka_unit_test(held_reads_run_when_the_node_needs_no_answer_any_more),
        cmocka_unit_test(a_primary_that_may_not_serve_gives_no_answer),
        cmocka_unit_test(a_blocked_read_asks_again_on_a_new_link),
    };
    return cmocka_run_group_tests_name("fresh reads", tests, NULL, NULL);
}
