/* replica-writes forward. */
#include "node/engine/forwarding/forwarding.h"
#include "node/tests/sim/cases.h"

#define FORWARD "replica-writes forward"
#define INCR_N "*2\r\n$4\r\nINCR\r\n$1\r\nn\r\n"

/* The replica's first session is open, and n is 1. */
static struct sim *cluster_with_session(void)
{
    struct sim *sim = case_create(2, FORWARD);
    machine_call(&sim->machines[1], OPERATOR, "INCR n");
    sim_run_for(sim, 10);
    assert_string_equal(machine_poll(&sim->machines[1], OPERATOR), ":1\r\n");
    return sim;
}

static struct uplink *uplink_on(const struct machine *machine)
{
    return &machine->process->engine->forwarding->uplink;
}

/* One frame, with a sound INCR and then this record, less so many bytes. */
static void send_after_incr(struct sim *sim, const struct record *record, size_t cut_len)
{
    struct uplink *uplink = uplink_on(&sim->machines[1]);
    record_append(&uplink->records,
                  &(struct record){RECORD_REQUESTS, {0, 1}, .body = SLICE(INCR_N)});
    record_append(&uplink->records, record);
    uplink->records.len -= cut_len;
    machine_poll(&sim->machines[1], OPERATOR);
    sim_run_for(sim, 10);
}

static void a_malformed_frame_ends_the_link_and_runs_nothing(void **state)
{
    (void)state;
    const struct {
        struct record record;
        size_t cut_len;
    } faults[] = {
        {{RECORD_REQUESTS, {0, 1}, .body = SLICE(INCR_N)}, 1},
        {{RECORD_CLOSE, {0, 1}, .body = SLICE("")}, 1},
        {{RECORD_KIND_COUNT, {0, 1}, .body = SLICE("")}, 0},
        {{RECORD_REPLIES, {0, 1}, .body = SLICE("+OK\r\n")}, 0},
        {{RECORD_REQUESTS, {7, 1}, .body = SLICE(INCR_N)}, 0},
        {{RECORD_REQUESTS, {0, 1}, .body = SLICE(INCR_N "*2\r\n$4\r\nINCR\r\n")}, 0},
        {{RECORD_REQUESTS, {0, 1}, .body = SLICE("INCR n\r\n")}, 0},
        {{RECORD_REQUESTS, {0, 1}, .body = SLICE("*0\r\n")}, 0},
        {{RECORD_LOGIN, {1, 2}, RECORD_OPENS, .body = SLICE(INCR_N)}, 0},
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        struct sim *sim = cluster_with_session();
        send_after_incr(sim, &faults[i].record, faults[i].cut_len);
        assert_true(machine_has_logged(&sim->machines[0], "it sent a malformed frame"));
        assert_null(uplink_on(&sim->machines[1])->link);
        assert_reply(&sim->machines[0], "GET n", VALUE("1"));
        case_destroy(sim);
    }
}

static void a_session_runs_no_command_about_the_node(void **state)
{
    (void)state;
    struct sim *sim = cluster_with_session();
    struct slice request = SLICE("*3\r\n$9\r\nREPLICAOF\r\n$3\r\nsim\r\n$1\r\n1\r\n");
    send_after_incr(sim, &(struct record){RECORD_REQUESTS, {0, 1}, .body = request}, 0);
    assert_reply(&sim->machines[0], "GET n", VALUE("2"));
    assert_false(replication_on(&sim->machines[0])->replica);
    case_destroy(sim);
}

static void a_demoted_primary_passes_on_what_waits_there(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, FORWARD);
    struct machine *old = &sim->machines[0];
    machine_call(old, WRITER, "BLPOP jobs 0");
    machine_call(old, SENTINEL, "WAIT 2 300");
    assert_reply(old, "WATCH k;FAILOVER;MULTI", OK OK OK);
    sim_run_for(sim, 50);
    sim->primary = 1;
    machine_call(old, OPERATOR, "SET k v;EXEC");
    sim_run_for(sim, 50);
    assert_string_equal(machine_poll(old, OPERATOR), "*-1\r\n");
    assert_reply(&sim->machines[1], "RPUSH jobs a", ":1\r\n");
    sim_run_for(sim, 300);
    assert_string_equal(machine_poll(old, WRITER), "*2\r\n$4\r\njobs\r\n" VALUE("a"));
    assert_string_equal(machine_poll(old, SENTINEL), ":1\r\n");
    case_destroy(sim);
}

static void a_client_whose_write_is_dropped_is_closed(void **state)
{
    (void)state;
    struct sim *sim = case_create(2, FORWARD);
    struct machine *old = &sim->machines[0];
    assert_reply(&sim->machines[1], "REPLICAOF NO ONE", OK);
    assert_string_equal(machine_call(old, WRITER, "SET lost 1"), OK);
    cluster_settle_on(&sim->machines[1]);
    assert_string_equal(machine_poll(old, WRITER), "(closed)");
    case_destroy(sim);
}

int run_forward_cases(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_malformed_frame_ends_the_link_and_runs_nothing),
        cmocka_unit_test(a_session_runs_no_command_about_the_node),
        cmocka_unit_test(a_demoted_primary_passes_on_what_waits_there),
        cmocka_unit_test(a_client_whose_write_is_dropped_is_closed),
    };
    return cmocka_run_group_tests_name("forwarding", tests, NULL, NULL);
}
