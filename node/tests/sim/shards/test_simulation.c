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
    struct seeds seeds = sim_seeds(DEFAULT_SEEDS);
    size_t move_count = 0;
    size_t reply_count = 0;
    for (uint64_t seed = seeds.first; seed < seeds.end; seed++) {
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

static void a_replica_that_applies_a_move_and_its_sweep_at_once_misses_no_key(void **state)
{
    (void)state;
    struct world *world = world_create(1, (int[]){2, 1, 0}, "replica-reads bounded");
    world_heal(world);
    struct machine *source = world_primary(world, 0);
    struct machine *replica = &world->sim->machines[1 - source->index];
    machine_call(source, OPERATOR, "LAPSE.SLOTS ASSIGN 0 16383;SET key v");
    shard_run_for(world->base, 100);
    assert_reply(replica, "READONLY;GET key", OK VALUE("v"));

    replica->is_paused = true;
    shard_run_for(world->base, 2 * world->base->failover_after_ms);
    machine_call(source, OPERATOR, "LAPSE.SLOTS MOVE second 0 16383");
    shard_run_for(world->base, 100);
    buffer_printf(&replica->process->clients[OPERATOR].pending, "GET key;");
    fault_resume(world->base, replica);
    shard_run_for(world->base, 100);
    assert_starts_with(machine_poll(replica, OPERATOR), "-MOVED");
    assert_string_equal(world->sim->violation, "");
    world_destroy(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(promises_hold_while_slots_move),
        cmocka_unit_test(a_replica_that_applies_a_move_and_its_sweep_at_once_misses_no_key)};
    return cmocka_run_group_tests_name("shards", tests, NULL, NULL);
}
