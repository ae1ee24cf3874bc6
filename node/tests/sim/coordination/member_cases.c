/* Who founds, joins and leads a shard, and who stays out. */
#include "node/tests/sim/coordination/cases.h"

#include <stdio.h>

#define FILES "save 3600 1"

static void start_with(struct shard *shard, int index, const char *directives)
{
    struct machine *machine = &shard->sim->machines[index];
    snprintf(machine->directives, sizeof machine->directives, "%s", directives);
    machine_start(machine, NULL);
    shard_run_for(shard, 3 * FAILOVER_MS);
}

/* With one more machine, which is not up. */
static struct shard *shard_with_spare(int count, const char *files)
{
    struct shard *shard = shard_create(1, count + 1, FAILOVER_MS, "");
    EACH_MACHINE (shard->sim, machine)
        machine->files = files;
    for (int i = 0; i < count; i++)
        start_with(shard, i, COORDINATED);
    assert_string_equal(shard_call(shard, &shard->sim->machines[0], "SET counter 1"), OK);
    return shard;
}

/* The spare machine's files get a counter of 7. */
static struct machine *give_spare_data(struct shard *shard, const char *directives)
{
    struct machine *spare = &shard->sim->machines[shard->sim->machine_count - 1];
    start_with(shard, spare->index, directives);
    assert_string_equal(shard_call(shard, spare, "SET counter 7"), OK);
    fault_stop(shard, spare);
    return spare;
}

static void shards_that_are_founded_at_once_share_an_id_and_no_slot(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 20; seed++) {
        struct shard *shard = shard_create(seed, 4, FAILOVER_MS, "");
        shard->etcd.on_write = NULL;
        shard->record_is_lost = true;
        etcd_set_routes(&shard->etcd,
                        (struct etcd_route){.watch_lag_us = 30000, .flaky_percent = 30});
        EACH_MACHINE (shard->sim, machine)
            snprintf(machine->directives, sizeof machine->directives, COORDINATED "\nshard s%d",
                     machine->index);
        shard_start_all(shard);
        shard_run_for(shard, 5000);
        unsigned slot_count = 0;
        EACH_MACHINE (shard->sim, machine) {
            assert_true(shows(machine, "is_serving:1"));
            assert_true(shows(machine, etcd_get(&shard->etcd, CLUSTER_KEY)->value));
            slot_count += slot_set_count(&membership_on(machine)->record.slots);
        }
        assert_int_equal(slot_count, SLOT_COUNT);
        end_shard(shard);
    }
}

static void a_single_node_leads_again_after_a_stop_or_a_crash(void **state)
{
    (void)state;
    struct shard *shard = settled_shard(1, "appendonly yes\nappendfsync always", "");
    struct machine *node = &shard->sim->machines[0];
    assert_string_equal(shard_call(shard, node, "INCR a"), ":1\r\n");
    fault_stop(shard, node);
    shard_heal(shard);
    assert_string_equal(shard_call(shard, node, "INCR a"), ":2\r\n");
    fault_kill(shard, node);
    shard_heal(shard);
    assert_string_equal(shard_call(shard, node, "INCR a"), ":3\r\n");
    assert_true(machine_has_logged(node, "may be lost"));
    end_shard(shard);
}

static void a_second_node_with_a_members_name_stays_out(void **state)
{
    (void)state;
    for (int count = 1; count <= 2; count++) {
        struct shard *shard = shard_with_spare(count, FILES);
        struct machine *first = &shard->sim->machines[count - 1];
        struct machine *twin = give_spare_data(shard, "");
        uint64_t write_count = shard->record_write_count;
        char directives[100];
        snprintf(directives, sizeof directives, COORDINATED "\nreplica-announce-port %d",
                 FIRST_PORT + first->index);
        start_with(shard, twin->index, directives);
        shard_run_for(shard, 3000);
        assert_true(shows(twin, "membership_state:fenced") && shows(twin, "the same name"));
        assert_true(shows(first, "in_sync:1") && shows(first, "the same name"));
        assert_int_equal(shard->record_write_count, write_count);
        assert_int_equal(counter_on(first), 1);
        assert_int_equal(counter_on(twin), 7);
        end_shard(shard);
    }
}

static void a_stranger_keeps_its_data_until_it_is_promoted(void **state)
{
    (void)state;
    struct shard *shard = shard_with_spare(1, FILES);
    struct machine *stranger = give_spare_data(shard, "");
    start_with(shard, stranger->index, COORDINATED);
    assert_true(shows(stranger, "data that was never the shard's"));
    assert_int_equal(counter_on(stranger), 7);
    assert_string_equal(shard_call(shard, stranger, "LAPSE.PROMOTE"), OK);
    shard_heal(shard);
    assert_string_equal(shard_call(shard, &shard->sim->machines[0], "GET counter"), VALUE("7"));
    assert_true(machine_has_logged(&shard->sim->machines[0], "set-aside-"));
    end_shard(shard);
}

static void files_remember_their_cluster(void **state)
{
    (void)state;
    static const char *const RECORDS[][2] = {
        {NULL, "has vanished"},
        {"{\"format\":1", "is malformed: it is not JSON"},
        {"{\"format\":1,\"cluster\":\"00000000000000ff\",\"epoch\":9,\"primary\":\"sim:7001\","
         "\"members\":[{\"name\":\"sim:7001\",\"id\":\"0000000000000001\",\"in_sync\":true}],"
         "\"slots\":[[0,16383]]}",
         "is foreign"},
    };
    for (size_t i = 0; i < COUNT_OF(RECORDS); i++) {
        struct shard *shard = shard_with_spare(1, FILES);
        struct machine *node = &shard->sim->machines[0];
        fault_stop(shard, node);
        etcd_put(&shard->etcd, RECORD_KEY, RECORDS[i][0]);
        shard->record_is_lost = true;
        start_with(shard, 0, COORDINATED);
        shard_run_for(shard, 6000);
        assert_true(shows(node, RECORDS[i][1]) && machine_has_logged(node, RECORDS[i][1]));
        assert_string_equal(shard_call(shard, node, "LAPSE.PROMOTE;GET counter"), OK VALUE("1"));
        end_shard(shard);
    }
}

static void a_replica_of_priority_0_leads_only_to_hand_the_data_back(void **state)
{
    (void)state;
    struct shard *shard = shard_with_spare(1, NO_FILES);
    struct machine *primary = &shard->sim->machines[0];
    start_with(shard, 1, COORDINATED "\nreplica-priority 0");
    assert_refused(primary, "FAILOVER", "-ERR FAILOVER requires");
    fault_kill(shard, primary);
    shard_run_for(shard, 10 * FAILOVER_MS);
    assert_ptr_equal(shard_primary(shard), primary);
    assert_true(shows(&shard->sim->machines[1], "replica-priority 0"));
    shard_heal(shard);
    assert_ptr_equal(shard_primary(shard), primary);
    assert_string_equal(shard_call(shard, primary, "GET counter"), VALUE("1"));
    end_shard(shard);
}

static void a_replica_without_a_coordinator_only_follows(void **state)
{
    (void)state;
    struct shard *shard = shard_with_spare(1, NO_FILES);
    struct machine *primary = &shard->sim->machines[0];
    struct machine *follower = &shard->sim->machines[1];
    start_with(shard, 1, "replicaof sim 7000");
    assert_int_equal(counter_on(follower), 1);
    assert_true(shows(primary, "\nmembers:127.0.0.1:7000\r"));
    assert_refused(primary, "FAILOVER", "-ERR FAILOVER requires");
    fault_isolate(shard, follower);
    assert_reply(primary, "INCR counter", ":2\r\n");
    end_shard(shard);
}

static void only_a_member_that_is_not_running_is_forgotten(void **state)
{
    (void)state;
    struct shard *shard = settled_shard(3, NO_FILES, "");
    struct machine *machines = shard->sim->machines;
    assert_refused(&machines[0], "LAPSE.FORGET 127.0.0.1:7001", "-ERR That member is running");
    assert_refused(&machines[0], "LAPSE.FORGET 127.0.0.1:7000", "-ERR That member is running");
    assert_refused(&machines[0], "LAPSE.FORGET nobody", "-ERR The shard has no member");
    assert_refused(&machines[1], "LAPSE.FORGET 127.0.0.1:7002", "-ERR This node is not");
    machine_crash(&machines[1]);
    shard_run_for(shard, 20);
    assert_string_equal(shard_call(shard, &machines[0], "LAPSE.FORGET 127.0.0.1:7001;SET a 1"),
                        OK OK);
    assert_true(shows(&machines[0], "\nmembers:127.0.0.1:7000,127.0.0.1:7002\r"));
    assert_null(etcd_get(&shard->etcd, "members/main/127.0.0.1:7001"));
    assert_non_null(strstr(shard_call(shard, &machines[0], "LAPSE.SHARDS"),
                           etcd_get(&shard->etcd, RECORD_KEY)->value));
    end_shard(shard);
}

static void a_promotion_without_the_coordinator_changes_nothing(void **state)
{
    (void)state;
    struct shard *shard = settled_shard(2, NO_FILES, "");
    struct machine *machines = shard->sim->machines;
    etcd_set_routes(&shard->etcd, (struct etcd_route){.is_cut = true});
    shard_run_for(shard, 1000);
    assert_reply(&machines[1], "LAPSE.PROMOTE", "");
    shard_run_for(shard, 2 * FAILOVER_MS);
    assert_true(shows(&machines[0], "is_serving:1"));
    shard_run_for(shard, 6000);
    assert_starts_with(machine_poll(&machines[1], OPERATOR),
                       "-ERR The coordinator does not answer, so nothing has changed");
    shard_heal(shard);
    assert_ptr_equal(shard_primary(shard), &machines[0]);
    end_shard(shard);
}

static void a_shard_without_slots_is_forgotten_with_its_reports(void **state)
{
    (void)state;
    struct shard *shard = shard_with_spare(1, NO_FILES);
    struct machine *machines = shard->sim->machines;
    start_with(shard, 1, COORDINATED "\nshard spare");
    assert_refused(&machines[1], "LAPSE.FORGET SHARD main", "-ERR That shard has slots");
    fault_stop(shard, &machines[1]);
    assert_non_null(etcd_get(&shard->etcd, "members/spare/127.0.0.1:7001"));
    assert_string_equal(shard_call(shard, &machines[0], "LAPSE.FORGET SHARD spare"), OK);
    shard_run_for(shard, 100);
    assert_null(etcd_get(&shard->etcd, "shards/spare"));
    assert_null(etcd_get(&shard->etcd, "members/spare/127.0.0.1:7001"));
    end_shard(shard);
}

/* The third node founds another cluster in the empty coordinator, before the others report. */
static void members_follow_a_promotion_over_a_foreign_record(void **state)
{
    (void)state;
    struct shard *shard = shard_with_spare(2, NO_FILES);
    struct machine *machines = shard->sim->machines;
    shard->etcd.on_write = NULL;
    shard->record_is_lost = shard->is_adopting = true;
    etcd_set_routes(&shard->etcd, (struct etcd_route){.is_cut = true});
    etcd_restore(&shard->etcd, 0);
    shard->etcd.sessions[2].route.is_cut = false;
    start_with(shard, 2, COORDINATED);
    assert_string_equal(shard_call(shard, &machines[2], "SET other 1"), OK);
    etcd_set_routes(&shard->etcd, (struct etcd_route){0});
    shard_run_for(shard, 1000);
    assert_true(shows(&machines[0], "fenced") && shows(&machines[1], "fenced"));
    assert_string_equal(shard_call(shard, &machines[1], "LAPSE.PROMOTE"), OK);
    shard_heal(shard);
    EACH_MACHINE (shard->sim, machine)
        assert_int_equal(counter_on(machine), 1);
    end_shard(shard);
}

/* The node that was away has an epoch which the first promotion could not know of. */
static void a_serving_primary_is_promoted_over_an_objection(void **state)
{
    (void)state;
    struct shard *shard = shard_with_spare(2, FILES);
    struct machine *machines = shard->sim->machines;
    int64_t earlier_revision = shard->etcd.revision;
    for (int i = 0; i < 4; i++) {
        assert_string_equal(shard_call(shard, shard_primary(shard), "FAILOVER"), OK);
        shard_run_for(shard, FAILOVER_MS);
    }
    fault_stop(shard, &machines[1]);
    fault_kill(shard, &machines[0]);
    sim_disk_wipe(&machines[0].disk);
    shard->etcd.on_write = NULL;
    shard->record_is_lost = shard->is_adopting = true;
    etcd_restore(&shard->etcd, earlier_revision);
    start_with(shard, 0, COORDINATED);
    assert_string_equal(shard_call(shard, &machines[0], "LAPSE.PROMOTE;SET counter 5"), OK OK);
    start_with(shard, 1, COORDINATED);
    assert_true(shows(&machines[0], "is_serving:1") && shows(&machines[0], "has gone back"));
    assert_refused(&machines[0], "LAPSE.FORGET 127.0.0.1:7001", "-ERR The shard's record cannot");
    assert_string_equal(shard_call(shard, &machines[0], "LAPSE.PROMOTE"), OK);
    shard_run_for(shard, 3 * FAILOVER_MS);
    assert_true(shows(&machines[0], "trouble:\r") && shows(&machines[1], "in_sync:1"));
    assert_int_equal(counter_on(&machines[1]), 5);
    end_shard(shard);
}

static bool has_final_report(struct shard *shard)
{
    return membership_on(shard->victim)->is_orphaned;
}

/* Its link is too slow for the in-sync set, and outlasts the primary. */
static void a_final_report_waits_for_what_is_on_its_way(void **state)
{
    (void)state;
    struct shard *shard = shard_with_spare(2, FILES);
    struct machine *machines = shard->sim->machines;
    fault_stop(shard, &machines[1]);
    shard->sim->routes[0][1].delay_us = FAILOVER_MS * US_PER_MS * 3 / 4;
    start_with(shard, 1, COORDINATED);
    assert_true(shows(&machines[1], "following") && shows(&machines[1], "in_sync:0"));
    assert_string_equal(shard_call(shard, &machines[0], "SET counter 2"), OK);
    shard_run_for(shard, 10);
    fault_kill(shard, &machines[0]);
    machine_start(&machines[0], NULL);
    shard->victim = &machines[1];
    assert_true(shard_run_until(shard, has_final_report, 3 * FAILOVER_MS));
    assert_int_equal(counter_on(&machines[1]), 2);
    end_shard(shard);
}

static void a_node_that_cannot_sync_says_why_and_is_listed(void **state)
{
    (void)state;
    struct shard *shard = shard_with_spare(1, NO_FILES);
    struct machine *machines = shard->sim->machines;
    assert_string_equal(shard_call(shard, &machines[0], "SELECT 3;SET a 1;SELECT 0"), OK OK OK);
    start_with(shard, 1, COORDINATED "\ndatabases 2");
    assert_true(shows(&machines[1], "raise 'databases'"));
    assert_true(shows(&machines[0], "applicants:127.0.0.1:7001\r"));
    machine_crash(&machines[1]);
    shard_run_for(shard, 2 * FAILOVER_MS);
    assert_string_equal(shard_call(shard, &machines[0], "LAPSE.FORGET 127.0.0.1:7001"), OK);
    shard_run_for(shard, 100);
    assert_true(shows(&machines[0], "applicants:\r"));
    end_shard(shard);
}

int run_member_cases(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shards_that_are_founded_at_once_share_an_id_and_no_slot),
        cmocka_unit_test(a_single_node_leads_again_after_a_stop_or_a_crash),
        cmocka_unit_test(a_second_node_with_a_members_name_stays_out),
        cmocka_unit_test(a_stranger_keeps_its_data_until_it_is_promoted),
        cmocka_unit_test(files_remember_their_cluster),
        cmocka_unit_test(a_replica_of_priority_0_leads_only_to_hand_the_data_back),
        cmocka_unit_test(a_replica_without_a_coordinator_only_follows),
        cmocka_unit_test(only_a_member_that_is_not_running_is_forgotten),
        cmocka_unit_test(a_promotion_without_the_coordinator_changes_nothing),
        cmocka_unit_test(a_shard_without_slots_is_forgotten_with_its_reports),
        cmocka_unit_test(members_follow_a_promotion_over_a_foreign_record),
        cmocka_unit_test(a_serving_primary_is_promoted_over_an_objection),
        cmocka_unit_test(a_final_report_waits_for_what_is_on_its_way),
        cmocka_unit_test(a_node_that_cannot_sync_says_why_and_is_listed),
    };
    return cmocka_run_group_tests_name("members", tests, NULL, NULL);
}
