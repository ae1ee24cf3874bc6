/* Full syncs, partial resyncs, chains and links that misbehave. */
#include "node/tests/sim/cases.h"

static void short_cut_ends_in_a_partial_resync(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "repl-backlog-size 16kb");
    struct machine *primary = &sim->machines[0];
    network_set(sim, 0, 1, (struct route){.cut = true});
    sim_run_for(sim, 10);
    machine_fill(primary, 100);
    network_heal(sim);
    sim_run_for(sim, 60);
    assert_reply(&sim->machines[1], "DBSIZE", ":100\r\n");
    assert_int_equal(machine_info(primary, "sync_partial_ok"), 1);
    assert_int_equal(machine_info(primary, "sync_full"), 1);
    case_destroy(sim);
}

static void cut_beyond_the_backlog_ends_in_a_full_sync(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "repl-backlog-size 16kb");
    struct machine *primary = &sim->machines[0];
    network_set(sim, 0, 1, (struct route){.cut = true});
    sim_run_for(sim, 10);
    machine_fill(primary, 200);
    network_heal(sim);
    sim_converge(sim);
    assert_int_equal(machine_info(primary, "sync_partial_err"), 1);
    assert_int_equal(machine_info(primary, "sync_full"), 2);
    assert_false(machine_has_logged(&sim->machines[1], "Discarded"));
    case_destroy(sim);
}

static void slow_replica_is_dropped_and_the_other_goes_on(void **state)
{
    (void)state;
    struct sim *sim =
        case_create(3, "repl-backlog-size 16kb\nclient-output-buffer-limit replica 64kb 0 0");
    struct machine *primary = &sim->machines[0];
    sim->window_bytes = 20000;
    network_set(sim, 0, 1, (struct route){.stalled = true});
    for (int i = 0; i < 10; i++) {
        machine_fill(primary, 100);
        sim_run_for(sim, 2);
    }
    assert_int_equal(machine_info(primary, "sync_slow_replicas_dropped"), 1);
    assert_int_equal(machine_info(primary, "connected_slaves"), 1);
    assert_true(machine_has_logged(primary, "beyond client-output-buffer-limit"));
    network_heal(sim);
    sim_converge(sim);
    case_destroy(sim);
}

static void writes_beyond_the_output_limit_do_not_restart_a_sync(void **state)
{
    (void)state;
    struct sim *sim =
        case_create(2, "repl-backlog-size 16kb\nclient-output-buffer-limit replica 64kb 0 0");
    struct machine *primary = &sim->machines[0];
    struct machine *replica = &sim->machines[1];
    machine_crash(replica);
    machine_fill(primary, 3000);
    sim->window_bytes = 16000;
    replication_on(primary)->frame_bytes = 4000;
    machine_start(replica, primary);
    int rounds = 0;
    for (; !replication_on(replica)->whole && rounds < 1000; rounds++) {
        machine_fill(primary, 50);
        sim_run_for(sim, 1);
    }
    assert_in_range(rounds, 20, 999);
    assert_int_equal(machine_info(primary, "sync_full"), 2);
    case_destroy(sim);
}

static void half_synced_replica_counts_for_nothing(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "");
    struct machine *primary = &sim->machines[0];
    struct machine *replica = &sim->machines[1];
    machine_crash(replica);
    machine_fill(primary, 500);
    sim->window_bytes = 1000;
    machine_start(replica, primary);
    sim_run_for(sim, 10);
    assert_int_equal(machine_info(replica, "master_sync_in_progress"), 1);
    assert_int_equal(machine_info(replica, "slave_priority"), 0);
    assert_int_equal(machine_info(replica, "slave_repl_offset"), 0);
    assert_refused(replica, "GET filler1", "-LOADING");
    assert_refused(replica, "LAPSE.POSITION", "-LOADING");
    assert_reply(primary, "MULTI;WAIT 1 0;EXEC", OK "+QUEUED\r\n*1\r\n:0\r\n");
    assert_refused(primary, "FAILOVER TO sim 7001", "-ERR FAILOVER target replica is not online");
    sim_converge(sim);
    assert_int_equal(machine_info(replica, "slave_priority"), 100);
    case_destroy(sim);
}

static void nothing_of_a_transaction_with_a_corrupt_frame_is_applied(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "");
    struct machine *primary = &sim->machines[0];
    struct machine *replica = &sim->machines[1];
    replication_on(primary)->frame_bytes = 50;
    sim->routes[0][1].corrupt_after = 380;
    machine_call(primary, WRITER, "MULTI;SET a %0100d;SET b %0100d;SET c %0100d;EXEC", 1, 2, 3);
    sim_step(sim, 1);
    assert_true(machine_has_logged(replica, "a frame with a wrong checksum"));
    assert_reply(replica, "DBSIZE", ":0\r\n");
    sim_converge(sim);
    assert_reply(replica, "DBSIZE", ":3\r\n");
    assert_int_equal(machine_info(primary, "sync_full"), 1);
    case_destroy(sim);
}

static void replica_with_too_few_databases_does_not_keep_its_primary_syncing(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "");
    struct machine *replica = &sim->machines[1];
    assert_reply(&sim->machines[0], "SELECT 2;SET k v", OK OK);
    machine_crash(replica);
    sim->directives = "databases 2";
    machine_start(replica, &sim->machines[0]);
    sim_run_for(sim, 2000);
    assert_true(machine_has_logged(replica, "raise 'databases'"));
    assert_in_range(machine_info(&sim->machines[0], "sync_full"), 2, 3);
    case_destroy(sim);
}

static void silent_link_is_given_up_after_repl_timeout(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "repl-timeout 2");
    network_set(sim, 0, 1, (struct route){.stalled = true});
    sim_run_for(sim, 1700);
    assert_int_equal(machine_info(&sim->machines[0], "connected_slaves"), 1);
    sim_run_for(sim, 400);
    assert_int_equal(machine_info(&sim->machines[0], "connected_slaves"), 0);
    assert_int_equal(machine_info(&sim->machines[1], "master_link_down_since_seconds"), 0);
    case_destroy(sim);
}

static void chain_carries_offsets_time_and_staleness(void **state)
{
    (void)state;
    struct sim *sim = case_create(3, "replica-max-lag-ms 500");
    struct machine *last = &sim->machines[2];
    machine_follow(last, &sim->machines[1]);
    machine_step_clock(&sim->machines[1], 3600 * US_PER_SECOND);
    assert_reply(&sim->machines[0], "SET k v PX 60000", OK);
    sim_converge(sim);
    sim_run_for(sim, 1000);
    assert_int_equal(machine_info(&sim->machines[1], "connected_slaves"), 1);
    assert_int_equal(machine_info(&sim->machines[1], "sync_full"), 0);
    assert_in_range(integer_of(machine_call(last, OPERATOR, "PTTL k")), 58800, 59000);
    network_set(sim, 0, 1, (struct route){.stalled = true});
    sim_run_for(sim, 600);
    assert_refused(last, "GET k", "-MASTERDOWN");
    assert_in_range(machine_info(last, "replica_lag_ms"), 600, 850);
    case_destroy(sim);
}

static void node_that_follows_itself_or_its_replica_keeps_its_data(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, "");
    struct machine *primary = &sim->machines[0];
    machine_fill(primary, 10);
    sim_converge(sim);
    machine_follow(primary, &sim->machines[1]);
    sim_run_for(sim, 300);
    assert_true(machine_has_logged(primary, "makes a cycle"));
    machine_follow(primary, primary);
    sim_run_for(sim, 300);
    assert_true(machine_has_logged(primary, "cannot be a replica of itself"));
    assert_reply(primary, "REPLICAOF NO ONE;DBSIZE", OK ":10\r\n");
    sim_converge(sim);
    assert_int_equal(machine_info(primary, "sync_full"), 1);
    case_destroy(sim);
}

static void served_keys_reach_the_primary_through_a_chain(void **state)
{
    (void)state;
    struct sim *sim = case_create(3, "");
    machine_follow(&sim->machines[2], &sim->machines[1]);
    assert_reply(&sim->machines[0], "SET hot v", OK);
    assert_reply(&sim->machines[0], "SET cold v", OK);
    sim_converge(sim);
    sim_run_for(sim, 5000);
    assert_reply(&sim->machines[2], "GET hot", VALUE("v"));
    sim_run_for(sim, 300);
    struct machine *primary = &sim->machines[0];
    assert_in_range(integer_of(machine_call(primary, OPERATOR, "OBJECT IDLETIME hot")), 0, 1);
    assert_in_range(integer_of(machine_call(primary, OPERATOR, "OBJECT IDLETIME cold")), 5, 60);
    case_destroy(sim);
}

int run_stream_cases(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_cut_ends_in_a_partial_resync),
        cmocka_unit_test(cut_beyond_the_backlog_ends_in_a_full_sync),
        cmocka_unit_test(slow_replica_is_dropped_and_the_other_goes_on),
        cmocka_unit_test(writes_beyond_the_output_limit_do_not_restart_a_sync),
        cmocka_unit_test(half_synced_replica_counts_for_nothing),
        cmocka_unit_test(nothing_of_a_transaction_with_a_corrupt_frame_is_applied),
        cmocka_unit_test(replica_with_too_few_databases_does_not_keep_its_primary_syncing),
        cmocka_unit_test(silent_link_is_given_up_after_repl_timeout),
        cmocka_unit_test(chain_carries_offsets_time_and_staleness),
        cmocka_unit_test(node_that_follows_itself_or_its_replica_keeps_its_data),
        cmocka_unit_test(served_keys_reach_the_primary_through_a_chain),
    };
    return cmocka_run_group_tests_name("stream", tests, NULL, NULL);
}
