#include "node/tests/sim/shards/world.h"

#include "proto/memory.h"

#include <stdio.h>

enum {
    FAILOVER_AFTER_MS = 200,
    HEALING_MS = 30000,
};

const char *world_shard_name(int shard)
{
    static const char *const NAMES[SHARDS_MAX] = {"main", "second", "third"};
    return NAMES[shard];
}

int world_owner(const struct world *world, const struct range *range)
{
    for (int shard = 0; shard < world->shard_count; shard++) {
        if (slot_set_has(&world->records[shard].slots, first_slot_of(world, range)))
            return shard;
    }
    return -1;
}

struct machine *world_primary(const struct world *world, int shard)
{
    return machine_of_member(world->base, record_primary(&world->records[shard]));
}

struct machine *world_process_of(const struct world *world, const struct shard_member *member)
{
    struct machine *machine = machine_of_member(world->base, member);
    return machine->process != NULL && replication_on(machine)->node_id == member->id ? machine
                                                                                      : NULL;
}

void world_aim_at(struct world *world, int shard)
{
    record_free(&world->base->record);
    world->base->record = record_copy(&world->records[shard]);
}

static void after_step(void *context)
{
    struct world *world = context;
    slot_checks_note_moves(world);
    etcd_tick(&world->base->etcd);
    EACH_MACHINE (world->sim, machine)
        traffic_take_replies(world, machine);
    slot_checks_run(world);
    EACH_MACHINE (world->sim, machine) {
        if (machine->process != NULL && world->base->nodes[machine->index].is_busy)
            network_send_busy_notices(machine);
        if (machine->process != NULL && world->has_clients)
            traffic_send(world, machine);
    }
}

static void name_ranges(struct world *world)
{
    for (unsigned number = 0, named_count = 0; named_count < RANGES; number++) {
        char tag[sizeof world->ranges->tag];
        snprintf(tag, sizeof tag, "{%u}", number % 1000);
        struct range *range = &world->ranges[slot_of_key(slice_of(tag)) / RANGE_SLOTS];
        named_count += range->tag[0] == '\0';
        memcpy(range->tag, tag, sizeof tag);
    }
}

struct world *world_create(uint64_t seed, const int *copies, const char *directives)
{
    struct world *world = memory_zeroed(1, sizeof *world);
    int machine_count = 0;
    for (; copies[world->shard_count] > 0; world->shard_count++) {
        for (int left = copies[world->shard_count]; left > 0; left--)
            world->sites[machine_count++].shard = world->shard_count;
    }
    world->base = shard_create(seed, machine_count, FAILOVER_AFTER_MS, directives);
    world->sim = world->base->sim;
    world->sim->check = after_step;
    world->sim->check_context = world->base->etcd.context = world;
    world->base->etcd.on_write = slot_checks_note_write;
    EACH_MACHINE (world->sim, machine)
        snprintf(machine->directives, sizeof machine->directives,
                 COORDINATED "\ncluster-enabled yes\nshard %s",
                 world_shard_name(world->sites[machine->index].shard));
    name_ranges(world);
    return world;
}

void world_destroy(struct world *world)
{
    shard_destroy(world->base);
    for (int shard = 0; shard < SHARDS_MAX; shard++)
        record_free(&world->records[shard]);
    for (int i = 0; i < RANGES; i++)
        buffer_free(&world->ranges[i].counted);
    buffer_free(&world->timed_writes);
    free(world);
}

static bool is_at_rest(const struct world *world, const struct machine *machine)
{
    const struct shard_record *record = &world->records[world->sites[machine->index].shard];
    const struct membership *membership = membership_on(machine);
    const struct engine *engine = machine->process->engine;
    return membership->record.epoch == record->epoch && membership_is_in_sync(membership) &&
           world_process_of(world, record_primary(record)) != NULL &&
           (!membership->leads || records_let_write(engine)) &&
           membership->bid_revision == NO_REVISION && !membership->misses_primary &&
           !records_is_writing(engine) && reconcile_knows_data(engine) &&
           slot_set_equal(&store_slot_state(engine->store)->owned, &record->slots) &&
           !engine->store->has_frozen_slots && !export_is_under_way(&engine->moves->export) &&
           directory_count(&engine->directory) == (size_t)world->shard_count;
}

static bool has_healed(struct shard *base)
{
    const struct world *world = base->sim->check_context;
    shard_start_all(base);
    EACH_MACHINE (world->sim, machine) {
        if (world->records[world->sites[machine->index].shard].epoch == 0 ||
            !is_at_rest(world, machine))
            return false;
    }
    return true;
}

void world_heal(struct world *world)
{
    network_heal(world->sim);
    etcd_set_routes(&world->base->etcd, (struct etcd_route){0});
    EACH_MACHINE (world->sim, machine)
        fault_resume(world->base, machine);
    shard_run_for(world->base, 1);
    if (!shard_run_until(world->base, has_healed, HEALING_MS))
        sim_violate(world->sim, "the healed cluster does not come to rest");
}
