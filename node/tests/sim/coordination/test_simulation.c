/* Random runs of one shard under a coordinator. SIM_SEEDS sets how many, SIM_FIRST_SEED where they
 * start, and SIM_EPISODE keeps them to one kind of episode. */
#include "node/tests/sim/coordination/cases.h"
#include "replication/rules.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    DEFAULT_SEEDS = 300,
    SEEDS_TO_CATCH_A_RULE = 3000,
};

static void promises_hold_under_a_coordinator(void **state)
{
    (void)state;
    struct seeds seeds = sim_seeds(DEFAULT_SEEDS);
    for (uint64_t seed = seeds.first; seed < seeds.end; seed++) {
        struct shard *shard = shard_run_seed(seed, getenv("SIM_EPISODE"));
        if (shard->sim->violation[0] != '\0') {
            shard_print_logs(shard);
            fail_msg("SIM_FIRST_SEED=%" PRIu64 " SIM_SEEDS=1: %s", seed, shard->sim->violation);
        }
        assert_true(shard->write_count > 0 && shard->read_count > 0);
        shard_destroy(shard);
    }
}

struct removal {
    enum rule rule;
    const char *name;
    const char *episode; /* in which its absence shows soonest */
};

#define REMOVAL(rule, episode)                \
    {                                         \
        RULE_##rule, "misses " #rule, episode \
    }

static const struct removal REMOVALS[] = {
    REMOVAL(ACKS_FROM_ALL, "chaos"),
    REMOVAL(MIN_REPLICAS, "lone primary"),
    REMOVAL(SERVE_UNDER_LEASE, "lost primary"),
    REMOVAL(LEASE_FROM_REQUEST, "chaos"),
    REMOVAL(LEASE_AS_STATED, "lost primary"),
    REMOVAL(GRANT_RUNS_OUT, "late transactions"),
    REMOVAL(BIDDER_ABSTAINS, "late transactions"),
    REMOVAL(ONLY_IN_SYNC_BIDS, "chaos"),
    REMOVAL(IDS_CHANGE, "total restart"),
    REMOVAL(BIDS_ALONE, "lost primary"),
    REMOVAL(DRAIN_FIRST, "common stall"),
    REMOVAL(GIVE_WAY, "uneven replicas"),
    REMOVAL(UNSERVED_IS_SILENCE, "deaf primary"),
    REMOVAL(NO_PROGRESS_IS_SILENCE, "deaf replica"),
    REMOVAL(BUSY_IS_NOT_SILENCE, "long command"),
    REMOVAL(BUSY_HAS_A_LIMIT, "endless command"),
    REMOVAL(REVISION_SETTLES, "late transactions"),
    REMOVAL(REWRITE_TO_SETTLE, "unanswered bid"),
    REMOVAL(WAIT_BEFORE_ADDING, "late transactions"),
    REMOVAL(CATCH_UP_BEFORE_ADDING, "late transactions"),
    REMOVAL(STOP_BEFORE_HANDOVER, "late transactions"),
    REMOVAL(ALL_REPORT, "total restart"),
    REMOVAL(FURTHEST_LEADS, "total restart"),
    REMOVAL(FOUNDER_KEEPS_DATA, "common stall"),
    REMOVAL(LOST_RECORD_FENCES, "lost record"),
    REMOVAL(HEED_OBJECTORS, "record restored in an absence"),
    REMOVAL(EMPTY_FOUNDER_WAITS, "record wiped in a restart"),
    REMOVAL(ASK_BEFORE_BIDDING, "absent coordinator"),
};

_Static_assert(COUNT_OF(REMOVALS) == RULE_COUNT - 1, "each rule is removed once");

static bool breaks_a_promise(uint64_t seed, const char *episode, enum rule removed)
{
    removed_rule = removed;
    struct shard *shard = shard_run_seed(seed, episode);
    bool is_broken = shard->sim->violation[0] != '\0';
    if (is_broken)
        print_message("Seed %" PRIu64 ": %s\n", seed, shard->sim->violation);
    shard_destroy(shard);
    removed_rule = RULE_NONE;
    return is_broken;
}

static void some_seed_fails_without_the_rule(void **state)
{
    const struct removal *removal = *state;
    uint64_t seed = 1;
    while (!breaks_a_promise(seed, removal->episode, removal->rule))
        assert_true(++seed <= SEEDS_TO_CATCH_A_RULE);
    assert_false(breaks_a_promise(seed, removal->episode, RULE_NONE));
}

int main(void)
{
    struct CMUnitTest tests[1 + COUNT_OF(REMOVALS)] = {
        cmocka_unit_test(promises_hold_under_a_coordinator)};
    for (size_t i = 0; i < COUNT_OF(REMOVALS); i++)
        tests[1 + i] = (struct CMUnitTest){REMOVALS[i].name, some_seed_fails_without_the_rule,
                                           .initial_state = (void *)&REMOVALS[i]};
    cmocka_set_test_filter(getenv("SIM_TESTS"));
    return run_client_cases() + run_member_cases() +
           cmocka_run_group_tests_name("coordination", tests, NULL, NULL);
}
