/* SIM_SEEDS sets how many seeds run, and SIM_FIRST_SEED where they start. SIM_TESTS is a pattern
 * for the names of the tests to run. */
#include "node/tests/sim/cases.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    DEFAULT_SEEDS = 300,
    SEEDS_TO_CATCH_A_TEACHING_MODE = 100
};

/* Small limits in some runs, so that backlogs overflow, links time out and reads are refused. */
static const char *const configurations[] = {
    "",
    "repl-backlog-size 16kb\nrepl-timeout 1",
    ("replica-max-lag-ms 250\nrepl-backlog-size 16kb\n"
     "client-output-buffer-limit replica 200kb 0 0"),
    "replica-serve-stale-data no\nsync-timeout-ms 100",
};

static const char *const file_configurations[] = {
    "",
    "repl-backlog-size 16kb",
    "repl-backlog-size 16kb\nmaxmemory 60kb",
    "repl-backlog-size 16kb\nmaxmemory 1kb\nreplica-max-lag-ms 0",
};

static void run_seeds(const char *(*run)(struct sim *), const char *const *directives, size_t count)
{
    struct seeds seeds = sim_seeds(DEFAULT_SEEDS);
    size_t fresh_read_count = 0;
    size_t forwarded_count = 0;
    for (uint64_t seed = seeds.first; seed < seeds.end; seed++) {
        struct sim *sim = sim_create(seed, 2 + (int)(seed % 3), directives[seed % count]);
        EACH_MACHINE (sim, machine) {
            machine->reads_fresh = sim_below(sim, 2) == 0;
            machine->forwards = sim_below(sim, 2) == 0;
        }
        if (run(sim)[0] != '\0') {
            EACH_MACHINE (sim, machine)
                fprintf(stderr, "Log of node %d:\n%.*s\n", machine->index,
                        SLICE_FORMAT(buffer_slice(&machine->log)));
            fail_msg("SIM_FIRST_SEED=%" PRIu64 " SIM_SEEDS=1: %s", seed, sim->violation);
        }
        fresh_read_count += sim->fresh_read_count;
        forwarded_count += sim->forwarded_count;
        sim_destroy(sim);
    }
    /* Refusing them all would break no promise. */
    assert_true(fresh_read_count >= (seeds.end - seeds.first) / 10);
    assert_true(forwarded_count >= (seeds.end - seeds.first) / 10);
}

static void promises_hold_under_random_faults(void **state)
{
    (void)state;
    run_seeds(sim_run_episodes, configurations, COUNT_OF(configurations));
}

static void promises_hold_through_restarts_from_files(void **state)
{
    (void)state;
    run_seeds(sim_run_file_episodes, file_configurations, COUNT_OF(file_configurations));
}

static void teaching_mode_is_caught(void **directive)
{
    bool caught = false;
    for (uint64_t seed = 1; seed <= SEEDS_TO_CATCH_A_TEACHING_MODE && !caught; seed++) {
        struct sim *sim = sim_create(seed, 3, *directive);
        sim->models_redis = true;
        caught = strstr(sim_run_episodes(sim), "served an expired key") != NULL;
        sim_destroy(sim);
    }
    assert_true(caught);
}

#define CATCHES(mode)                                                                \
    {                                                                                \
        "catches " mode, teaching_mode_is_caught, NULL, NULL, "replica-expiry " mode \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(promises_hold_under_random_faults),
        cmocka_unit_test(promises_hold_through_restarts_from_files),
        CATCHES("local-clock"),
        CATCHES("relative-ttl"),
        CATCHES("naive"),
    };
    cmocka_set_test_filter(getenv("SIM_TESTS"));
    int failures = run_stream_cases() + run_read_cases() + run_fresh_cases() + run_forward_cases() +
                   run_write_cases() + run_failover_cases() + run_recovery_cases() +
                   run_file_cases() + run_date_cases();
    return failures + cmocka_run_group_tests_name("simulation", tests, NULL, NULL);
}
