/* Moves, and the faults that strike either side in each of their phases. */
#include "node/tests/sim/shards/world.h"

#include <inttypes.h>

enum {
    EPISODES_PER_SEED = 4,
    PHASE_WAIT_MS = 3000,
    ASSIGNING_ROUNDS_MAX = 40,
    MOVE_ATTEMPTS_MAX = 5,
};

struct move {
    int source;
    int target;
    struct machine *primary;
};

static int64_t timeout_ms(const struct world *world)
{
    return world->base->failover_after_ms;
}

static void run_up_to(struct world *world, int64_t limit_ms)
{
    shard_run_for(world->base, 1 + (sim_below(world->sim, limit_ms) >> sim_below(world->sim, 4)));
}

static bool takes_orders(const struct machine *machine)
{
    return machine_is_running(machine) && machine_has_answered(machine, OPERATOR);
}

/* A step follows, so that the checks see what it has done. */
static void order(struct world *world, struct machine *machine, const char *command)
{
    if (takes_orders(machine)) {
        machine_note(machine, "it is told %s", command);
        machine_call(machine, OPERATOR, "%s", command);
    }
    sim_step(world->sim, 100);
}

static void add_range(const struct world *world, const struct range *range, struct buffer *command)
{
    unsigned first = first_slot_of(world, range);
    buffer_printf(command, " %u %u", first, first + RANGE_SLOTS - 1);
}

static struct move start_move(struct world *world)
{
    struct sim *sim = world->sim;
    const struct range *chosen = &world->ranges[sim_below(sim, RANGES)];
    struct move move = {.source = world_owner(world, chosen)};
    move.target =
        (move.source + 1 + (int)sim_below(sim, world->shard_count - 1)) % world->shard_count;
    move.primary = world_primary(world, move.source);
    struct buffer command = {0};
    buffer_printf(&command, "LAPSE.SLOTS MOVE %s", world_shard_name(move.target));
    for (const struct range *range = world->ranges; range < world->ranges + RANGES; range++) {
        if (range == chosen || (world_owner(world, range) == move.source && sim_below(sim, 4) == 0))
            add_range(world, range, &command);
    }
    order(world, move.primary, command.data);
    buffer_free(&command);
    return move;
}

static void run_to_phase(struct world *world, const struct move *move, enum export_phase phase)
{
    int64_t until_us = world->sim->now_us + PHASE_WAIT_MS * US_PER_MS;
    while (world->sim->now_us < until_us && move->primary->process != NULL &&
           export_is_under_way(&moves_on(move->primary)->export) &&
           moves_on(move->primary)->export.phase < phase)
        sim_step(world->sim, US_PER_MS);
}

/* Faults */

static void restart_shard(struct world *world, int shard)
{
    EACH_MACHINE (world->sim, machine) {
        if (world->sites[machine->index].shard == shard)
            fault_kill(world->base, machine);
    }
    run_up_to(world, 2 * timeout_ms(world));
    EACH_MACHINE (world->sim, machine) {
        if (world->sites[machine->index].shard == shard && machine->process == NULL)
            machine_start(machine, NULL);
    }
}

static struct machine *any_node_of(struct world *world, int shard)
{
    for (;;) {
        struct machine *machine =
            &world->sim->machines[sim_below(world->sim, world->sim->machine_count)];
        if (world->sites[machine->index].shard == shard)
            return machine;
    }
}

/* It comes back from a snapshot that may have a part of a value, and goes on from there. */
static void restart_from_snapshot(struct world *world, struct machine *machine)
{
    order(world, machine, "BGSAVE");
    run_up_to(world, 100);
    fault_kill(world->base, machine);
    sim_step(world->sim, 100);
    machine_start(machine, NULL);
}

static void make_etcd_unreliable(struct world *world, const struct machine *machine)
{
    struct sim *sim = world->sim;
    world->base->etcd.sessions[machine->index].route = (struct etcd_route){
        .delay_us = sim_below(sim, 2) * sim_below(sim, 2 * timeout_ms(world) * US_PER_MS),
        .watch_lag_us = sim_below(sim, 2) * sim_below(sim, US_PER_SECOND),
        .hides_its_fault = true,
        .flaky_percent = (int)sim_below(sim, 100)};
}

/* It hears nothing, but what it sends still arrives. */
static void deafen(struct world *world, const struct machine *machine)
{
    EACH_MACHINE (world->sim, other)
        world->sim->routes[other->index][machine->index].stalled = true;
    world->base->etcd.sessions[machine->index].route.is_cut = true;
}

static void kill_replicas(struct world *world, int shard)
{
    EACH_MACHINE (world->sim, machine) {
        if (world->sites[machine->index].shard == shard && machine != world_primary(world, shard))
            fault_kill(world->base, machine);
    }
}

/* As the primary of a third shard does, when it gives this one slots. */
static void rewrite_record(struct world *world, int shard)
{
    struct buffer key = {0};
    buffer_printf(&key, SHARD_KEY_PREFIX "%s", world_shard_name(shard));
    etcd_put(&world->base->etcd, key.data, etcd_get(&world->base->etcd, key.data)->value);
    buffer_free(&key);
}

static void strike(struct world *world, const struct move *move)
{
    struct sim *sim = world->sim;
    struct shard *base = world->base;
    int shard = sim_below(sim, 2) == 0 ? move->source : move->target;
    struct machine *primary = world_primary(world, shard);
    world_aim_at(world, shard);
    switch (sim_below(sim, 24)) {
    case 0:
        fault_kill(base, primary);
        break;
    case 1:
        fault_pause(base, primary);
        break;
    case 2:
        fault_isolate(base, any_node_of(world, shard));
        break;
    case 3:
        fault_stop(base, primary);
        break;
    case 4:
        restart_shard(world, shard);
        break;
    case 5:
    case 6:
        restart_from_snapshot(world, any_node_of(world, shard));
        break;
    case 7:
        primary->is_paused = base->nodes[primary->index].is_busy = primary->process != NULL;
        break;
    case 8:
        sim_step(sim, 2 * timeout_ms(world) * US_PER_MS);
        break;
    case 9:
        network_set(sim, move->primary->index, world_primary(world, move->target)->index,
                    (struct route){.cut = sim_below(sim, 2) == 0, .stalled = true});
        break;
    case 10:
        etcd_set_routes(
            &base->etcd,
            (struct etcd_route){.is_cut = true, .hides_its_fault = sim_below(sim, 2) == 0});
        break;
    case 11:
        order(world, move->primary, "LAPSE.SLOTS CANCEL");
        break;
    case 12:
        order(world, any_node_of(world, shard), "BGREWRITEAOF");
        break;
    case 13:
        start_move(world);
        break;
    case 14:
        deafen(world, any_node_of(world, shard));
        break;
    case 15:
        kill_replicas(world, shard);
        break;
    case 16:
        rewrite_record(world, shard);
        break;
    case 17:
        order(world, primary, "FAILOVER");
        break;
    default:
        fault_at_random(base);
    }
    sim_step(sim, 100);
}

/* Episodes */

static void troubled_move(struct world *world)
{
    struct sim *sim = world->sim;
    EACH_MACHINE (sim, machine) {
        if (sim_below(sim, 4) == 0)
            make_etcd_unreliable(world, machine);
        if (sim_below(sim, 4) == 0)
            sim->routes[sim_below(sim, sim->machine_count)][machine->index].delay_us =
                sim_below(sim, 60 * US_PER_MS);
    }
    struct move move = start_move(world);
    static const enum export_phase PHASES[] = {EXPORT_ASKING,   EXPORT_COPYING,   EXPORT_COPYING,
                                               EXPORT_SETTLING, EXPORT_FINISHING, EXPORT_NOTING,
                                               EXPORT_WRITING,  EXPORT_WRITING,   EXPORT_LEAVING};
    run_to_phase(world, &move, PHASES[sim_below(sim, COUNT_OF(PHASES))]);
    for (int64_t left = sim_below(sim, 2) * sim_below(sim, 20); left > 0; left--)
        sim_step(sim, US_PER_MS);
    for (int64_t left = 1 + sim_below(sim, 3); left > 0; left--) {
        strike(world, &move);
        run_up_to(world, 3 * timeout_ms(world));
    }
}

/* What earlier faults have left under way may still undo one or two. */
static void calm_move(struct world *world)
{
    size_t move_count = world->move_count;
    for (int left = MOVE_ATTEMPTS_MAX; left > 0 && world->move_count == move_count; left--) {
        start_move(world);
        world_heal(world);
    }
    if (world->move_count == move_count)
        sim_violate(world->sim, "no move succeeds in a healed cluster");
}

static void restart_cleanly(struct world *world, struct machine *machine)
{
    traffic_take_replies(world, machine);
    fault_stop(world->base, machine);
    sim_step(world->sim, 100);
    machine_start(machine, NULL);
}

/* To before some moves. Shards of one node with files are restarted, and so know only their data.
 */
static void restore_coordinator(struct world *world, int64_t revision)
{
    struct machine *primaries[SHARDS_MAX] = {0};
    /* A restore restarts etcd, so no transaction or answer outlasts it. */
    shard_run_for(world->base, 5 * timeout_ms(world));
    world_heal(world);
    for (int shard = 0; shard < world->shard_count; shard++)
        primaries[shard] = world_primary(world, shard);
    world->is_restored = true;
    etcd_restore(&world->base->etcd, revision);
    slot_checks_reread_records(world);
    if (world->is_durable && world->sim->machine_count == world->shard_count) {
        EACH_MACHINE (world->sim, machine)
            restart_cleanly(world, machine);
    }
    shard_run_for(world->base, 3 * timeout_ms(world));
    for (int shard = 0; shard < SHARDS_MAX && primaries[shard] != NULL; shard++) {
        order(world, primaries[shard], "LAPSE.PROMOTE");
        run_up_to(world, timeout_ms(world));
    }
    world_heal(world);
    shard_run_for(world->base, timeout_ms(world));
    world->is_restored = false;
    traffic_check_nothing_lost(world);
}

/* All shards ask for ranges at once, through a coordinator that is late and unreliable. */
static void race_for_slots(struct world *world)
{
    struct sim *sim = world->sim;
    EACH_MACHINE (sim, machine)
        make_etcd_unreliable(world, machine);
    for (int round = 0; round < ASSIGNING_ROUNDS_MAX && world->assigned_count < SLOT_COUNT;
         round++) {
        int64_t first = sim_below(sim, RANGES);
        while (world_owner(world, &world->ranges[first % RANGES]) >= 0)
            first++;
        struct buffer command = {0};
        buffer_printf(&command, "LAPSE.SLOTS ASSIGN");
        add_range(world, &world->ranges[first % RANGES], &command);
        for (int shard = 0; shard < world->shard_count; shard++)
            order(world, world_primary(world, shard), command.data);
        buffer_free(&command);
        shard_run_for(world->base, 100);
        if (round == 2)
            etcd_set_routes(&world->base->etcd, (struct etcd_route){0});
    }
    if (world->assigned_count < SLOT_COUNT)
        sim_violate(sim, "slots are left unassigned");
    /* Until a node has heard of an assignment, it may call the slot unserved. */
    shard_run_for(world->base, 1200);
}

struct world *world_run_seed(uint64_t seed)
{
    static const int COPIES[][SHARDS_MAX + 1] = {{2, 2}, {1, 1}, {3, 3}, {2, 2, 2}, {1, 2, 1}};
    static const char *const FILES[] = {"save \"\"", "save 3600 1",
                                        "save \"\"\nappendonly yes\nappendfsync always",
                                        "save 3600 1\nappendonly yes"};
    struct world *world = world_create(seed, COPIES[seed % COUNT_OF(COPIES)],
                                       seed % 2 == 0 ? "repl-backlog-size 16kb" : "");
    struct sim *sim = world->sim;
    size_t files = (size_t)sim_below(sim, COUNT_OF(FILES));
    world->is_durable = files == 2;
    sim->frame_bytes = (size_t)256 << sim_below(sim, 5);
    EACH_MACHINE (sim, machine) {
        machine->files = FILES[files];
        machine->skew_us = sim_below(sim, 2) * sim_below(sim, 3600 * US_PER_SECOND);
    }
    world_heal(world);
    if (sim->violation[0] == '\0')
        race_for_slots(world);
    world_heal(world);
    world->has_clients = true;
    shard_run_for(world->base, 300);
    int64_t backup_revision = world->base->etcd.revision;
    for (int i = 0; i <= EPISODES_PER_SEED && sim->violation[0] == '\0'; i++) {
        if (i == EPISODES_PER_SEED && sim_below(sim, 3) == 0)
            restore_coordinator(world, backup_revision);
        (i < EPISODES_PER_SEED ? troubled_move : calm_move)(world);
        world_heal(world);
        traffic_check_nothing_lost(world);
    }
    return world;
}
