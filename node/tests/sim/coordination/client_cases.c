/* What clients see while the primary lacks a lease, is replaced, or hands over. */
#include "node/tests/sim/coordination/cases.h"

#define UNCONFIRMED                                                                           \
    "-UNCONFIRMED The write was made here, but this node was replaced as the primary before " \
    "its replicas confirmed it\r\n"

static void cut_off(struct shard *shard, struct machine *machine)
{
    fault_isolate(shard, machine);
    shard->etcd.sessions[machine->index].route.is_cut = true;
}

static void every_kind_of_write_waits_for_the_in_sync_replicas(void **state)
{
    (void)state;
    static const char *const WRITES[][2] = {
        {"SET a 1", OK},
        {"EVAL return(redis.call('incr','a')) 0", ":2\r\n"},
        {"SET b 1;SET b 2 NX;GET b", OK NIL VALUE("1")},
        {"RPUSH list x", ":1\r\n"},
        {"BLPOP list 0", "*2\r\n$4\r\nlist\r\n" VALUE("x")},
    };
    struct shard *shard = settled_shard(3, NO_FILES, "");
    struct machine *primary = &shard->sim->machines[0];
    for (size_t i = 0; i < COUNT_OF(WRITES); i++) {
        shard->sim->routes[2][0].stalled = true;
        assert_reply(primary, WRITES[i][0], "");
        shard_run_for(shard, FAILOVER_MS / 4);
        assert_string_equal(machine_poll(primary, OPERATOR), "");
        network_heal(shard->sim);
        shard_run_for(shard, FAILOVER_MS / 4);
        assert_string_equal(machine_poll(primary, OPERATOR), WRITES[i][1]);
    }
    assert_string_equal(shard_call(shard, primary, "SET a 3;WAIT 2 0"), OK ":2\r\n");
    end_shard(shard);
}

static void a_deposed_primary_keeps_its_clients_and_sets_its_data_aside(void **state)
{
    (void)state;
    struct shard *shard = settled_shard(3, "save 3600 1", "");
    struct machine *old = &shard->sim->machines[0];
    assert_string_equal(shard_call(shard, old, "SET a 1"), OK);
    machine_call(old, SENTINEL, "BLPOP list 0");
    cut_off(shard, old);
    assert_reply(old, "SET a 2;SET b 2;MULTI;INCR a;EXEC", "");
    shard_run_for(shard, 3 * FAILOVER_MS);
    assert_reply(old, "GET a;RPUSH list x", "");
    shard_heal(shard);
    shard_run_for(shard, FAILOVER_MS);
    assert_string_equal(machine_poll(old, OPERATOR),
                        UNCONFIRMED UNCONFIRMED OK "+QUEUED\r\n" UNCONFIRMED VALUE("1") ":1\r\n");
    assert_string_equal(machine_poll(old, SENTINEL), "*2\r\n$4\r\nlist\r\n" VALUE("x"));
    assert_true(machine_has_logged(old, "set-aside-"));
    end_shard(shard);
}

static void a_primary_without_a_lease_holds_then_refuses_and_expires_nothing(void **state)
{
    (void)state;
    static const char *const COMMANDS[] = {"GET a", "SET a 1", "PUBLISH news 1", "PING",
                                           "EVAL_RO return(redis.call('get','a')) 0"};
    struct shard *shard = settled_shard(2, NO_FILES, "replica-wait-ms 1000");
    struct machine *primary = &shard->sim->machines[0];
    assert_string_equal(shard_call(shard, primary, "SET brief 1 PX 500"), OK);
    etcd_set_routes(&shard->etcd, (struct etcd_route){.is_cut = true});
    fault_isolate(shard, primary);
    shard_run_for(shard, FAILOVER_MS + 20);
    assert_reply(primary, "GET a", "");
    shard_run_for(shard, 900);
    assert_string_equal(machine_poll(primary, OPERATOR), "");
    shard_run_for(shard, 200);
    assert_starts_with(machine_poll(primary, OPERATOR), "-MASTERDOWN");
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++)
        assert_refused(primary, COMMANDS[i], "-MASTERDOWN");
    assert_int_equal(store_key_count(primary->process->store), 1);
    assert_true(shows(primary, "no lease from 127.0.0.1:7001"));

    network_heal(shard->sim);
    shard_run_for(shard, FAILOVER_MS);
    assert_int_equal(store_key_count(primary->process->store), 0);
    assert_string_equal(shard_call(shard, primary, "SET a 1"), OK);
    end_shard(shard);
}

static void a_switchover_fails_no_command_and_waits_for_no_lease(void **state)
{
    (void)state;
    struct shard *shard = settled_shard(3, NO_FILES, "failover-after-ms 10000");
    struct machine *machines = shard->sim->machines;
    assert_refused(&machines[0], "FAILOVER TO 127.0.0.1 7002 FORCE TIMEOUT 10",
                   "-ERR FAILOVER FORCE");
    assert_refused(&machines[0], "FAILOVER TO 127.0.0.1 7009", "-ERR FAILOVER target");
    assert_refused(&machines[1], "FAILOVER", "-ERR FAILOVER is not valid");
    assert_refused(&machines[1], "REPLICAOF NO ONE", "-ERR REPLICAOF is not allowed");
    assert_reply(&machines[1], "INCR a;INCR a", "");
    assert_reply(&machines[0], "INCR a;FAILOVER TO 127.0.0.1 7002;INCR a", "");
    shard_run_for(shard, 200);
    assert_ptr_equal(shard_primary(shard), &machines[2]);
    assert_true(shard_is_settled(shard));
    assert_null(strchr(machine_poll(&machines[0], OPERATOR), '-'));
    assert_null(strchr(machine_poll(&machines[1], OPERATOR), '-'));
    assert_string_equal(shard_call(shard, &machines[0], "GET a"), VALUE("4"));
    end_shard(shard);
}

static void a_switchover_is_called_off_if_the_coordinator_is_silent(void **state)
{
    (void)state;
    struct shard *shard = settled_shard(2, NO_FILES, "");
    struct machine *primary = &shard->sim->machines[0];
    etcd_set_routes(&shard->etcd, (struct etcd_route){.is_cut = true, .hides_its_fault = true});
    shard_run_for(shard, 1000);
    assert_string_equal(shard_call(shard, primary, "FAILOVER TIMEOUT 100;SET a 1"), OK OK);
    assert_false(machine_has_logged(primary, "the coordinator does not answer"));
    shard_run_for(shard, 100);
    assert_true(machine_has_logged(primary, "the coordinator does not answer"));
    assert_true(shows(primary, "is_serving:1"));
    end_shard(shard);
}

int run_client_cases(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_write_waits_for_the_in_sync_replicas),
        cmocka_unit_test(a_deposed_primary_keeps_its_clients_and_sets_its_data_aside),
        cmocka_unit_test(a_primary_without_a_lease_holds_then_refuses_and_expires_nothing),
        cmocka_unit_test(a_switchover_fails_no_command_and_waits_for_no_lease),
        cmocka_unit_test(a_switchover_is_called_off_if_the_coordinator_is_silent),
    };
    return cmocka_run_group_tests_name("clients under a coordinator", tests, NULL, NULL);
}
