/* Whose data stands when nodes restart from their files. The checks of every step judge most. */
#include "node/tests/sim/cases.h"

#define SNAPSHOTS "save 3600 1"
#define DURABLE_LOG "save \"\"\nappendonly yes\nappendfsync always"
#define ONE_COPY_FITS "maxmemory 500kb\nrepl-backlog-size 16kb"

static void run_until_loading(struct machine *machine)
{
    for (int i = 0; i < 6000 && !replication_upstream_is(replication_on(machine), LINK_LOADING);
         i++)
        sim_run_for(machine->sim, 1);
    assert_true(replication_upstream_is(replication_on(machine), LINK_LOADING));
}

/* Until most of the copy is there, and more than fits beside the old data. */
static void run_into_the_copy(struct machine *machine)
{
    run_until_loading(machine);
    while (replication_on(machine)->incoming.received_bytes < 280000)
        sim_run_for(machine->sim, 1);
}

static void what_a_detached_replica_expired_does_not_outrank_the_primarys_writes(void **state)
{
    (void)state;
    struct sim *sim = cluster_with_files(2, DURABLE_LOG, "");
    struct machine *primary = &sim->machines[0];
    struct machine *replica = &sim->machines[1];
    machine_call(primary, OPERATOR, "SET brief v PX 100");
    sim_run_for(sim, 10);
    assert_reply(replica, "REPLICAOF NO ONE", OK);
    machine_write(primary, 10);
    sim_run_for(sim, 200);
    assert_true(operator_stop(primary) && operator_stop(replica));
    operator_start(replica);
    operator_start(primary);
    sim_converge(sim);
    assert_string_equal(sim->violation, "");
    assert_int_equal(machine_info(primary, "sync_recoveries"), 0);
    cluster_destroy(sim);
}

static void primary_whose_source_dies_keeps_the_data_of_its_snapshot(void **state)
{
    (void)state;
    struct sim *sim = cluster_with_files(2, SNAPSHOTS, ONE_COPY_FITS);
    struct machine *primary = &sim->machines[0];
    machine_fill(primary, 3000);
    assert_true(operator_save(primary));
    machine_fill(primary, 500);
    sim_converge(sim);
    machine_crash(primary);
    sim->window_bytes = 8000;
    machine_start(primary, NULL);
    run_into_the_copy(primary);
    machine_crash(&sim->machines[1]);
    sim_run_for(sim, 5100);
    assert_string_equal(sim->violation, "");
    assert_reply(primary, "STRLEN filler2999", ":100\r\n");
    cluster_destroy(sim);
}

static void empty_primary_takes_the_history_that_was_followed_last(void **state)
{
    (void)state;
    struct sim *sim = cluster_with_files(3, "save \"\"", "");
    struct machine *primary = &sim->machines[0];
    machine_write(primary, 50);
    sim->machines[1].is_paused = true;
    machine_crash(primary);
    machine_crash(&sim->machines[2]);
    operator_start(&sim->machines[2]);
    operator_start(primary);
    machine_write(primary, 10);
    machine_crash(primary);
    sim->machines[1].is_paused = false;
    sim_run_for(sim, 100);
    operator_start(primary);
    sim_converge(sim);
    assert_string_equal(sim->violation, "");
    assert_int_equal(machine_info(primary, "sync_recoveries"), 1);
    cluster_destroy(sim);
}

static void replica_whose_sync_breaks_off_keeps_its_data_and_can_be_promoted(void **state)
{
    (void)state;
    struct sim *sim = cluster_with_files(2, "save \"\"", ONE_COPY_FITS);
    struct machine *primary = &sim->machines[0];
    struct machine *replica = &sim->machines[1];
    machine_fill(primary, 3000);
    sim_converge(sim);
    network_set(sim, 0, 1, (struct route){.cut = true});
    sim_run_for(sim, 5);
    machine_fill(primary, 500);
    network_heal(sim);
    sim->window_bytes = 8000;
    run_into_the_copy(replica);
    assert_reply(replica, "STRLEN filler2999", ":100\r\n");
    machine_crash(primary);
    sim_run_for(sim, 100);
    assert_int_equal(machine_info(replica, "slave_priority"), 100);
    assert_reply(replica, "REPLICAOF NO ONE;STRLEN filler2999", OK ":100\r\n");
    cluster_destroy(sim);
}

int run_file_cases(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_a_detached_replica_expired_does_not_outrank_the_primarys_writes),
        cmocka_unit_test(primary_whose_source_dies_keeps_the_data_of_its_snapshot),
        cmocka_unit_test(empty_primary_takes_the_history_that_was_followed_last),
        cmocka_unit_test(replica_whose_sync_breaks_off_keeps_its_data_and_can_be_promoted),
    };
    return cmocka_run_group_tests_name("files", tests, NULL, NULL);
}
