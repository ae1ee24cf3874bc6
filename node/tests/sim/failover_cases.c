/* Changes of primary: by hand, by FAILOVER and by Sentinel. */
#include "node/tests/sim/cases.h"

#define PROMOTION "MULTI;SLAVEOF NO ONE;EXEC"
#define READONLY "-READONLY You can't write against a read only replica.\r\n"

static bool is_primary(const struct machine *machine)
{
    return !replication_on(machine)->replica;
}

/* Leaves the primary with a write that replica 1 lacks. */
static struct sim *cluster_with_stalled_write(void)
{
    struct sim *sim = case_create(2, "");
    sim->routes[0][1].stalled = true;
    assert_reply(&sim->machines[0], "SET k v", OK);
    return sim;
}

static void others_follow_a_promoted_replica_by_partial_resync(void **state)
{
    (void)state;
    struct sim *sim = case_create(3, "");
    struct machine *promoted = &sim->machines[1];
    machine_fill(&sim->machines[0], 10);
    sim_converge(sim);
    assert_reply(promoted, "REPLICAOF NO ONE;SET k v", OK OK);
    sim_run_for(sim, 100);
    assert_true(is_primary(&sim->machines[0]));
    cluster_settle_on(promoted);
    assert_int_equal(machine_info(promoted, "sync_partial_ok"), 2);
    assert_int_equal(machine_info(promoted, "sync_full"), 0);
    case_destroy(sim);
}

static void former_primary_logs_the_writes_that_it_discards(void **state)
{
    (void)state;
    struct sim *sim = cluster_with_stalled_write();
    assert_reply(&sim->machines[1], "REPLICAOF NO ONE", OK);
    network_heal(sim);
    cluster_settle_on(&sim->machines[1]);
    assert_int_equal(machine_info(&sim->machines[1], "sync_full"), 1);
    assert_true(machine_has_logged(&sim->machines[0], " bytes of writes that sim:7001 lacks"));
    assert_reply(&sim->machines[0], "GET k", NIL);
    case_destroy(sim);
}

static void promoted_replica_deletes_what_it_hid_at_once(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "");
    struct machine *replica = &sim->machines[1];
    machine_step_clock(replica, -5 * US_PER_SECOND);
    assert_reply(&sim->machines[0], "SET k v PX 50", OK);
    sim_run_for(sim, 10);
    machine_crash(&sim->machines[0]);
    sim_run_for(sim, 50);
    assert_reply(replica, "DBSIZE;REPLICAOF NO ONE", ":1\r\n" OK);
    assert_reply(replica, "DBSIZE", ":0\r\n");
    case_destroy(sim);
}

static void failover_drains_and_then_closes_all_but_its_own_client(void **state)
{
    (void)state;
    struct sim *sim = case_create(3, "");
    struct machine *old = &sim->machines[0];
    sim->routes[0][1].delay_us = 20 * US_PER_MS;
    assert_string_equal(machine_call(old, WRITER, "SET k 1"), OK);
    assert_reply(old, "FAILOVER TO sim 7001;GET k", OK VALUE("1"));
    assert_string_equal(machine_call(old, WRITER, "SET k 2"), "");
    assert_refused(old, "FAILOVER", "-ERR FAILOVER already in progress");
    assert_refused(old, "REPLICAOF NO ONE", "-ERR REPLICAOF not allowed while failing over");
    sim_run_for(sim, 100);
    assert_string_equal(machine_poll(old, WRITER), "(closed)");
    assert_reply(old, "GET k", VALUE("1"));
    assert_reply(&sim->machines[1], "INCR k", ":2\r\n");
    sim->primary = 1;
    sim_converge(sim);
    assert_reply(&sim->machines[2], "GET k", VALUE("2"));
    assert_int_equal(machine_info(&sim->machines[1], "sync_full"), 0);
    assert_int_equal(machine_info(old, "sync_full"), 2);
    case_destroy(sim);
}

static void idle_and_blocked_clients_get_only_the_close(void **state)
{
    (void)state;
    const char *orders[] = {"FAILOVER", "REPLICAOF sim 7001"};
    const char *requests[] = {"", "SUBSCRIBE c", "BRPOP q 0", "XREAD BLOCK 0 STREAMS s $",
                              "WAIT 2 0"};
    for (size_t i = 0; i < COUNT_OF(orders) * COUNT_OF(requests); i++) {
        struct sim *sim = case_create(2, "");
        struct machine *old = &sim->machines[0];
        machine_call(old, WRITER, "%s", requests[i / COUNT_OF(orders)]);
        assert_reply(old, orders[i % COUNT_OF(orders)], OK);
        sim_run_for(sim, 100);
        assert_string_equal(machine_poll(old, WRITER), "(closed)");
        /* Whoever comes now has chosen a replica. */
        assert_string_equal(machine_call(old, WRITER, "SET k v;PUBLISH c m"), READONLY ":0\r\n");
        assert_string_equal(machine_poll(old, OPERATOR), "");
        case_destroy(sim);
    }
}

static void message_waits_until_the_target_has_answered(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "");
    struct machine *old = &sim->machines[0];
    sim->routes[0][1].delay_us = 20 * US_PER_MS;
    assert_reply(old, "FAILOVER", OK);
    while (is_primary(old))
        sim_run_for(sim, 1);
    assert_string_equal(machine_call(old, WRITER, "PUBLISH c m"), "");
    sim_run_for(sim, 200);
    assert_string_equal(machine_poll(old, WRITER), "(closed)");
    case_destroy(sim);
}

static void clients_that_come_back_before_sentinel_has_switched_are_closed_again(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "");
    struct machine *old = &sim->machines[0];
    machine_call(&sim->machines[1], SENTINEL, PROMOTION);
    sim_run_for(sim, 100);
    assert_string_equal(machine_poll(old, WRITER), "(closed)");
    assert_string_equal(machine_call(old, WRITER, "SET k v"), READONLY "(closed)");
    assert_string_equal(machine_call(old, WRITER, "PUBLISH c m"), READONLY "(closed)");
    assert_string_equal(machine_call(old, SENTINEL, "PUBLISH __sentinel__:hello m"), ":0\r\n");
    sim_run_for(sim, 9800);
    assert_string_equal(machine_call(old, WRITER, "GET k"), NIL);
    sim_run_for(sim, 200);
    assert_string_equal(machine_poll(old, WRITER), "(closed)");
    assert_string_equal(machine_call(old, WRITER, "SET k v;PUBLISH c m"), READONLY ":0\r\n");
    case_destroy(sim);
}

static void transaction_cannot_both_write_and_demote(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "");
    struct machine *primary = &sim->machines[0];
    const char *pairs[] = {"REPLICAOF sim 7001;SET k v", "SET k v;SLAVEOF sim 7001",
                           "REPLICAOF sim 7001;PUBLISH c m"};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        const char *replies = machine_call(primary, OPERATOR, "MULTI;%s;EXEC", pairs[i]);
        assert_starts_with(replies, OK "+QUEUED\r\n-ERR A transaction cannot both write");
        assert_non_null(strstr(replies, "-EXECABORT"));
        assert_true(is_primary(primary));
    }
    assert_reply(primary, "MULTI;REPLICAOF NO ONE;SETNX k v;EXEC",
                 OK "+QUEUED\r\n+QUEUED\r\n*2\r\n" OK ":1\r\n");
    assert_reply(primary, "REPLICAOF sim 7001;SET k w", OK READONLY);
    sim_destroy(sim); /* nobody leads */
}

static void blocked_command_that_is_woken_in_a_failover_waits_for_its_outcome(void **state)
{
    (void)state;
    struct sim *sim = cluster_with_stalled_write();
    struct machine *primary = &sim->machines[0];
    assert_string_equal(machine_call(primary, WRITER, "BLMOVE q r LEFT LEFT 0"), "");
    machine_call(primary, OPERATOR, "MULTI;RPUSH q a;FAILOVER;EXEC");
    assert_reply(primary, "LLEN q", ":1\r\n");
    assert_reply(primary, "FAILOVER ABORT", OK);
    assert_string_equal(machine_poll(primary, WRITER), VALUE("a"));
    case_destroy(sim);
}

static void failover_to_a_replica_that_stays_behind_or_goes_is_given_up(void **state)
{
    (void)state;
    struct sim *sim = cluster_with_stalled_write();
    struct machine *primary = &sim->machines[0];
    assert_reply(primary, "FAILOVER TIMEOUT 100;SET k 1", OK);
    sim_run_for(sim, 102);
    assert_string_equal(machine_poll(primary, OPERATOR), OK);
    assert_true(machine_has_logged(primary, "no replica caught up before the timeout"));

    assert_reply(primary, "FAILOVER;FAILOVER ABORT;SET k 2", OK OK OK);
    assert_refused(primary, "FAILOVER ABORT", "-ERR No failover in progress");

    assert_reply(primary, "FAILOVER TO sim 7001;SET k 3", OK);
    machine_crash(&sim->machines[1]);
    network_heal(sim);
    sim_run_for(sim, 3);
    assert_string_equal(machine_poll(primary, OPERATOR), OK);
    assert_true(machine_has_logged(primary, "the replica has gone"));
    case_destroy(sim);
}

static void failover_to_a_node_that_restarts_empty_is_given_up(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "");
    struct machine *old = &sim->machines[0];
    assert_reply(old, "SET k v", OK);
    sim_run_for(sim, 300);
    assert_reply(old, "FAILOVER", OK);
    machine_crash(&sim->machines[1]);
    machine_start(&sim->machines[1], NULL);
    sim_run_for(sim, 1000);
    assert_true(machine_has_logged(old, "it is a primary with other data"));
    assert_reply(old, "APPEND k w", ":2\r\n");
    case_destroy(sim);
}

static void forced_failover_goes_on_after_its_timeout(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "");
    struct machine *old = &sim->machines[0];
    sim->routes[0][1].delay_us = US_PER_SECOND;
    assert_reply(old, "SET k v;FAILOVER TO sim 7001 TIMEOUT 100 FORCE", OK OK);
    network_heal(sim);
    sim_run_for(sim, 150);
    assert_true(is_primary(&sim->machines[1]) && !is_primary(old));
    assert_true(machine_has_logged(old, "has not caught up"));
    assert_true(machine_has_logged(old, "Discarded"));
    case_destroy(sim);
}

static void write_after_failover_in_one_transaction_replaces_an_expired_key(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "");
    struct machine *primary = &sim->machines[0];
    assert_reply(primary, "SET k 1 PX 5", OK);
    sim->now_us += 10 * US_PER_MS;
    machine_call(primary, OPERATOR, "MULTI;FAILOVER;SET k 2;EXEC");
    assert_reply(primary, "DBSIZE", ":1\r\n");
    sim_run_for(sim, 20);
    assert_reply(&sim->machines[1], "INCR k", ":3\r\n");
    case_destroy(sim);
}

static void failover_with_bad_arguments_changes_nothing(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "");
    struct machine *primary = &sim->machines[0];
    assert_refused(primary, "FAILOVER TO sim 7002", "-ERR FAILOVER target HOST and PORT is not");
    assert_refused(primary, "FAILOVER TO sim 0", "-ERR FAILOVER target HOST and PORT is not");
    assert_refused(primary, "FAILOVER FORCE", "-ERR FAILOVER with force option requires");
    assert_refused(primary, "FAILOVER TIMEOUT 0", "-ERR FAILOVER timeout must be greater");
    assert_refused(primary, "FAILOVER TIMEOUT 5 ABORT", "-ERR syntax");
    assert_refused(primary, "REPLICAOF sim 70000", "-ERR Invalid master port");
    assert_refused(primary, "REPLICAOF a,b 7001", "-ERR Invalid host");
    assert_refused(&sim->machines[1], "FAILOVER", "-ERR FAILOVER is not valid when server is a");
    assert_reply(primary, "SET k v", OK);
    case_destroy(sim);
}

static void sentinels_promotion_waits_for_the_primary_to_step_down(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "");
    struct machine *old = &sim->machines[0];
    struct machine *chosen = &sim->machines[1];
    sim->routes[0][1].delay_us = 30 * US_PER_MS;
    assert_string_equal(machine_call(old, WRITER, "SET k v"), OK);
    assert_string_equal(machine_call(chosen, SENTINEL, PROMOTION), OK "+QUEUED\r\n");
    sim_run_for(sim, 150);
    assert_string_equal(machine_poll(chosen, SENTINEL), "*1\r\n" OK);
    assert_reply(chosen, "GET k", VALUE("v"));
    assert_true(is_primary(chosen) && !is_primary(old));
    assert_string_equal(machine_poll(old, WRITER), "(closed)");
    assert_int_equal(old->process->config.replicaof.port, FIRST_PORT + 1);
    assert_int_equal(machine_info(chosen, "sync_full"), 0);
    case_destroy(sim);
}

static void promote_behind_by(int key_count, int value_len)
{
    struct sim *sim = case_create(2, "");
    struct machine *old = &sim->machines[0];
    struct machine *chosen = &sim->machines[1];
    sim->window_bytes = 1000;
    sim->routes[0][1].delay_us = 20 * US_PER_MS;
    for (int i = 0; i < key_count; i++)
        machine_call(old, WRITER, "SET k%d %0*d", i, value_len, i);
    machine_call(chosen, SENTINEL, PROMOTION);
    sim_run_for(sim, 2000);
    assert_false(is_primary(chosen));
    sim_run_for(sim, 2000);
    assert_true(is_primary(chosen) && !is_primary(old));
    assert_int_equal(integer_of(machine_call(chosen, OPERATOR, "DBSIZE")), key_count);
    case_destroy(sim);
}

static void sentinels_promotion_waits_longer_for_a_replica_that_is_catching_up(void **state)
{
    (void)state;
    promote_behind_by(120, 1000);
    promote_behind_by(1, 120000);
}

static void request_to_step_down_is_sent_again_on_a_new_link(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "");
    machine_call(&sim->machines[1], SENTINEL, PROMOTION);
    network_set(sim, 0, 1, (struct route){.cut = true});
    sim_run_for(sim, 10);
    network_heal(sim);
    assert_reply(&sim->machines[0], "SET k v", OK);
    sim_run_for(sim, 150);
    assert_true(is_primary(&sim->machines[1]) && !is_primary(&sim->machines[0]));
    assert_reply(&sim->machines[1], "GET k", VALUE("v"));
    case_destroy(sim);
}

static void sentinels_promotion_waits_briefly_for_a_silent_primary(void **state)
{
    (void)state;
    struct sim *sim = case_create(3, "");
    network_set(sim, 0, 1, (struct route){.stalled = true});
    network_set(sim, 0, 2, (struct route){.stalled = true});
    machine_call(&sim->machines[1], SENTINEL, PROMOTION);
    sim_run_for(sim, 1400);
    assert_false(is_primary(&sim->machines[1]));
    sim_run_for(sim, 120);
    assert_true(is_primary(&sim->machines[1]));
    /* By now the primary has long been silent. */
    machine_call(&sim->machines[2], SENTINEL, PROMOTION);
    sim_run_for(sim, 2);
    assert_true(is_primary(&sim->machines[2]));
    case_destroy(sim);
}

int run_failover_cases(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(others_follow_a_promoted_replica_by_partial_resync),
        cmocka_unit_test(former_primary_logs_the_writes_that_it_discards),
        cmocka_unit_test(promoted_replica_deletes_what_it_hid_at_once),
        cmocka_unit_test(failover_drains_and_then_closes_all_but_its_own_client),
        cmocka_unit_test(idle_and_blocked_clients_get_only_the_close),
        cmocka_unit_test(message_waits_until_the_target_has_answered),
        cmocka_unit_test(clients_that_come_back_before_sentinel_has_switched_are_closed_again),
        cmocka_unit_test(transaction_cannot_both_write_and_demote),
        cmocka_unit_test(blocked_command_that_is_woken_in_a_failover_waits_for_its_outcome),
        cmocka_unit_test(failover_to_a_replica_that_stays_behind_or_goes_is_given_up),
        cmocka_unit_test(failover_to_a_node_that_restarts_empty_is_given_up),
        cmocka_unit_test(forced_failover_goes_on_after_its_timeout),
        cmocka_unit_test(write_after_failover_in_one_transaction_replaces_an_expired_key),
        cmocka_unit_test(failover_with_bad_arguments_changes_nothing),
        cmocka_unit_test(sentinels_promotion_waits_for_the_primary_to_step_down),
        cmocka_unit_test(sentinels_promotion_waits_longer_for_a_replica_that_is_catching_up),
        cmocka_unit_test(request_to_step_down_is_sent_again_on_a_new_link),
        cmocka_unit_test(sentinels_promotion_waits_briefly_for_a_silent_primary),
    };
    return cmocka_run_group_tests_name("failover", tests, NULL, NULL);
}
