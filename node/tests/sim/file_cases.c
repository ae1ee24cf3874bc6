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
    case_destroy(sim);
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
    case_destroy(sim);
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
    case_destroy(sim);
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
    case_destroy(sim);
}

static void take_a_stray_write(struct machine *replica)
{
    assert_reply(replica, "REPLICAOF NO ONE", OK);
    machine_write(replica, 1);
    machine_follow(replica, &replica->sim->machines[0]);
}

static void newest_two_set_aside_files_are_kept_over_a_restart(void **state)
{
    (void)state;
    struct sim *sim = cluster_with_files(2, SNAPSHOTS, "");
    struct machine *replica = &sim->machines[1];
    for (int i = 0; i < 3; i++) {
        take_a_stray_write(replica);
        sim_converge(sim);
        sim_run_for(sim, 10);
        machine_crash(replica);
        operator_start(replica);
    }
    assert_non_null(sim_disk_find(&replica->disk, "/set-aside-", 1));
    assert_null(sim_disk_find(&replica->disk, "/set-aside-", 2));
    assert_true(machine_has_logged(replica, "only the newest 2 such files are kept"));
    case_destroy(sim);
}

static void full_disk_stops_a_sync_that_would_drop_writes(void **state)
{
    (void)state;
    struct sim *sim = cluster_with_files(2, SNAPSHOTS, "");
    struct machine *replica = &sim->machines[1];
    replica->disk.is_full = true;
    take_a_stray_write(replica);
    sim_run_for(sim, 15000);
    assert_true(machine_has_logged(replica, "No space left on device"));
    assert_in_range(machine_info(&sim->machines[0], "sync_full"), 2, 3);
    assert_int_equal(machine_info(replica, "slave_priority"), 100);
    replica->disk.is_full = false;
    sim_converge(sim);
    case_destroy(sim);
}

static void full_disk_stops_a_sync_that_does_not_fit_in_memory(void **state)
{
    (void)state;
    struct sim *sim = cluster_with_files(2, "save \"\"", ONE_COPY_FITS);
    struct machine *replica = &sim->machines[1];
    machine_fill(&sim->machines[0], 3000);
    sim_converge(sim);
    replica->disk.is_full = true;
    take_a_stray_write(replica);
    sim_run_for(sim, 1000);
    assert_true(machine_has_logged(replica, "a file for it in " SIM_DIR " cannot be written"));
    assert_true(replication_on(replica)->whole);
    replica->disk.is_full = false;
    sim_converge(sim);
    assert_null(sim_disk_find(&replica->disk, "/sync-", 0));
    case_destroy(sim);
}

static void primary_that_cannot_fetch_refuses_reads_until_it_can(void **state)
{
    (void)state;
    struct sim *sim = cluster_with_files(2, SNAPSHOTS, ONE_COPY_FITS);
    struct machine *primary = &sim->machines[0];
    machine_fill(primary, 3000);
    assert_true(operator_save(primary));
    machine_fill(primary, 3001);
    sim_converge(sim);
    machine_crash(primary);
    machine_start(primary, NULL);
    primary->disk.is_full = true;
    sim_run_for(sim, 6000);
    assert_refused(primary, "GET k", "-LOADING");
    primary->disk.is_full = false;
    sim_converge(sim);
    assert_reply(primary, "STRLEN filler3000", ":100\r\n");
    case_destroy(sim);
}

static void restore_stands_over_a_crash_and_later_writes_are_recovered(void **state)
{
    (void)state;
    struct sim *sim = cluster_with_files(3, SNAPSHOTS, "");
    struct machine *primary = &sim->machines[0];
    operator_back_up(primary);
    machine_write(primary, 20);
    sim->machines[2].is_paused = true;
    operator_restore(primary);
    assert_true(machine_has_logged(primary, "it counts as restored"));
    sim_run_for(sim, 100);
    assert_reply(primary, "SET later v", OK);
    sim_run_for(sim, 10);
    machine_crash(primary);
    sim->machines[2].is_paused = false;
    operator_start(primary);
    sim_converge(sim);
    assert_reply(&sim->machines[2], "GET later", VALUE("v"));
    case_destroy(sim);
}

static void flushall_is_saved_before_its_reply_and_flushdb_is_not(void **state)
{
    (void)state;
    struct sim *sim = case_create(1, SNAPSHOTS);
    struct machine *node = &sim->machines[0];
    assert_reply(node, "SET k v", OK);
    assert_true(operator_save(node));
    assert_reply(node, "FLUSHDB", OK);
    sim_run_for(sim, 1000);
    machine_crash(node);
    operator_start(node);
    assert_reply(node, "GET k", VALUE("v"));
    node->disk.delay_us = 20 * US_PER_MS;
    const char *reply = machine_call(node, OPERATOR, "FLUSHALL");
    for (; reply[0] == '\0'; reply = machine_poll(node, OPERATOR))
        sim_run_for(sim, 1);
    assert_string_equal(reply, OK);
    operator_cut_power(node);
    operator_start(node);
    assert_reply(node, "GET k", NIL);
    case_destroy(sim);
}

int run_file_cases(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_a_detached_replica_expired_does_not_outrank_the_primarys_writes),
        cmocka_unit_test(primary_whose_source_dies_keeps_the_data_of_its_snapshot),
        cmocka_unit_test(empty_primary_takes_the_history_that_was_followed_last),
        cmocka_unit_test(replica_whose_sync_breaks_off_keeps_its_data_and_can_be_promoted),
        cmocka_unit_test(newest_two_set_aside_files_are_kept_over_a_restart),
        cmocka_unit_test(full_disk_stops_a_sync_that_would_drop_writes),
        cmocka_unit_test(full_disk_stops_a_sync_that_does_not_fit_in_memory),
        cmocka_unit_test(primary_that_cannot_fetch_refuses_reads_until_it_can),
        cmocka_unit_test(restore_stands_over_a_crash_and_later_writes_are_recovered),
        cmocka_unit_test(flushall_is_saved_before_its_reply_and_flushdb_is_not),
    };
    return cmocka_run_group_tests_name("files", tests, NULL, NULL);
}
