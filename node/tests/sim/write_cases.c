/* WAIT, min-replicas-to-write and sync-replicas. */
#include "node/tests/sim/cases.h"

static void wait_counts_the_replicas_that_have_the_clients_writes(void **state)
{
    (void)state;
    struct sim *sim = case_create(3, "");
    struct machine *primary = &sim->machines[0];
    network_set(sim, 0, 2, (struct route){.stalled = true});
    assert_reply(primary, "SET k v;WAIT 1 0;WAIT 2 100", OK);
    sim_run_for(sim, 3);
    assert_string_equal(machine_poll(primary, OPERATOR), ":1\r\n");
    assert_string_equal(machine_call(primary, WRITER, "WAIT 2 0"), ":2\r\n");
    sim_run_for(sim, 101);
    assert_string_equal(machine_poll(primary, OPERATOR), ":1\r\n");
    assert_refused(&sim->machines[1], "WAIT 1 1", "-ERR WAIT cannot be used with replica");
    case_destroy(sim);
}

static void writes_stop_when_too_few_replicas_were_heard(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "min-replicas-to-write 1\nmin-replicas-max-lag 2");
    struct machine *primary = &sim->machines[0];
    network_set(sim, 0, 1, (struct route){.stalled = true});
    sim_run_for(sim, 1800);
    assert_reply(primary, "SET k 1", OK);
    sim_run_for(sim, 210);
    assert_refused(primary, "SET k 2", "-NOREPLICAS");
    assert_reply(primary, "GET k", VALUE("1"));
    assert_int_equal(machine_info(primary, "min_slaves_good_slaves"), 0);
    network_heal(sim);
    sim_run_for(sim, 2);
    assert_reply(primary, "SET k 3", OK);
    case_destroy(sim);
}

static void held_reply_stops_neither_its_pipeline_nor_other_clients(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "sync-replicas 1");
    struct machine *primary = &sim->machines[0];
    sim->routes[1][0].delay_us = 20 * US_PER_MS;
    assert_reply(primary, "GET k;SET k 1;GET k;INCR k", NIL);
    assert_string_equal(machine_call(primary, WRITER, "GET k"), VALUE("2"));
    sim_run_for(sim, 20);
    assert_string_equal(machine_poll(primary, OPERATOR), "");
    sim_run_for(sim, 2);
    assert_string_equal(machine_poll(primary, OPERATOR), OK VALUE("1") ":2\r\n");
    case_destroy(sim);
}

static void only_the_unconfirmed_writes_of_a_pipeline_get_an_error(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "sync-replicas 1\nsync-timeout-ms 100");
    struct machine *primary = &sim->machines[0];
    network_set(sim, 0, 1, (struct route){.stalled = true});
    assert_reply(primary, "SET k 1;GET k", "");
    sim_run_for(sim, 50);
    assert_reply(primary, "INCR k;GET k", "");
    sim_run_for(sim, 51);
    const char *replies = machine_poll(primary, OPERATOR);
    assert_starts_with(replies, "-UNCONFIRMED");
    assert_string_equal(strchr(replies, '\n') + 1, VALUE("1"));
    network_heal(sim);
    sim_run_for(sim, 3);
    assert_string_equal(machine_poll(primary, OPERATOR), ":2\r\n" VALUE("2"));
    case_destroy(sim);
}

static void write_is_not_executed_with_too_few_replicas_connected(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "sync-replicas 2");
    assert_refused(&sim->machines[0], "SET k v", "-NOREPLICAS");
    assert_reply(&sim->machines[0], "DBSIZE", ":0\r\n");
    case_destroy(sim);
}

static void transaction_is_held_as_one_reply(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "sync-replicas 1");
    struct machine *primary = &sim->machines[0];
    assert_reply(primary, "MULTI;SET k 1;INCR k;EXEC", OK "+QUEUED\r\n+QUEUED\r\n");
    sim_run_for(sim, 2);
    assert_string_equal(machine_poll(primary, OPERATOR), "*2\r\n" OK ":2\r\n");
    case_destroy(sim);
}

static void demoted_primary_confirms_nothing_that_it_held(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "sync-replicas 1");
    struct machine *primary = &sim->machines[0];
    network_set(sim, 0, 1, (struct route){.stalled = true});
    assert_string_equal(machine_call(primary, WRITER, "SET k v"), "");
    machine_follow(primary, &sim->machines[1]);
    assert_starts_with(machine_poll(primary, WRITER), "-UNCONFIRMED");
    case_destroy(sim);
}

static void retry_that_changes_nothing_is_not_confirmed_before_the_first_try(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "sync-replicas 1\nsync-timeout-ms 10");
    struct machine *primary = &sim->machines[0];
    network_set(sim, 0, 1, (struct route){.stalled = true});
    for (int tries = 0; tries < 2; tries++) {
        assert_reply(primary, "SADD k member", "");
        sim_run_for(sim, 20);
        assert_starts_with(machine_poll(primary, OPERATOR), "-UNCONFIRMED");
    }
    case_destroy(sim);
}

static void write_without_a_reply_gets_no_error_either(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "sync-replicas 1\nsync-timeout-ms 10");
    struct machine *primary = &sim->machines[0];
    network_set(sim, 0, 1, (struct route){.stalled = true});
    primary->process->clients[OPERATOR].client.reply_mode = REPLY_SKIP;
    assert_reply(primary, "SET k v", "");
    sim_run_for(sim, 20);
    assert_reply(primary, "GET k", VALUE("v"));
    case_destroy(sim);
}

static void demotion_inside_a_transaction_leaves_held_replies_in_one_piece(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "sync-replicas 1");
    struct machine *primary = &sim->machines[0];
    const char *replies =
        machine_call(primary, OPERATOR, "SET k 1;MULTI;GET k;REPLICAOF sim 7009;EXEC");
    assert_starts_with(replies, "-UNCONFIRMED");
    assert_starts_with(strchr(replies, '\n') + 1, OK "+QUEUED\r\n+QUEUED\r\n*2\r\n" VALUE("1") OK);
    sim_destroy(sim); /* the checks never saw this state on a primary */
}

int run_write_cases(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wait_counts_the_replicas_that_have_the_clients_writes),
        cmocka_unit_test(writes_stop_when_too_few_replicas_were_heard),
        cmocka_unit_test(held_reply_stops_neither_its_pipeline_nor_other_clients),
        cmocka_unit_test(only_the_unconfirmed_writes_of_a_pipeline_get_an_error),
        cmocka_unit_test(write_is_not_executed_with_too_few_replicas_connected),
        cmocka_unit_test(transaction_is_held_as_one_reply),
        cmocka_unit_test(demoted_primary_confirms_nothing_that_it_held),
        cmocka_unit_test(retry_that_changes_nothing_is_not_confirmed_before_the_first_try),
        cmocka_unit_test(write_without_a_reply_gets_no_error_either),
        cmocka_unit_test(demotion_inside_a_transaction_leaves_held_replies_in_one_piece),
    };
    return cmocka_run_group_tests_name("writes", tests, NULL, NULL);
}
