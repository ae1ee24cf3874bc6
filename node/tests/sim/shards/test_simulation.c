/* Random runs of a cluster whose slots move. SIM_SEEDS sets how many, and SIM_FIRST_SEED where they
 * start. */
#include "node/tests/sim/cases.h"
#include "node/tests/sim/shards/world.h"

#include <inttypes.h>

enum {
    DEFAULT_SEEDS = 60
};

static void promises_hold_while_slots_move(void **state)
{
    (void)state;
    uint64_t first = sim_from_environment("SIM_FIRST_SEED", 1);
    uint64_t end = first + sim_from_environment("SIM_SEEDS", DEFAULT_SEEDS);
    size_t move_count = 0;
    size_t reply_count = 0;
    for (uint64_t seed = first; seed < end; seed++) {
        struct world *world = world_run_seed(seed);
        if (world->sim->violation[0] != '\0') {
            shard_print_logs(world->base);
            fail_msg("SIM_FIRST_SEED=%" PRIu64 " SIM_SEEDS=1: %s", seed, world->sim->violation);
        }
        assert_true(world->reply_count > 0);
        move_count += world->move_count;
        reply_count += world->reply_count;
        world_destroy(world);
    }
    print_message("%zu moves were committed, and %zu replies checked\n", move_count, reply_count);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(promises_hold_while_slots_move)};
    return cmocka_run_group_tests_name("shards", tests, NULL, NULL);
}
