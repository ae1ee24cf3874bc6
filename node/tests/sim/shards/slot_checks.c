/* What only a simulation knows: all records and all nodes' data at one moment. */
#include "node/engine/cluster/state.h"
#include "node/sync/shift.h"
#include "node/tests/sim/shards/world.h"

#include <inttypes.h>

/* The data of some slots */

struct shifted_digest {
    struct store *store;
    int64_t shift_ms;
    struct buffer room;
    uint64_t digest;
};

static void add_shifted(void *context, const struct change *change)
{
    struct shifted_digest *sum = context;
    struct change shifted = *change;
    change_shift_times(sum->store, &shifted, sum->shift_ms, &sum->room);
    digest_add(&sum->digest, &shifted);
}

static uint64_t digest_of_slots(struct store *store, const struct slot_set *slots, int64_t shift_ms)
{
    struct shifted_digest sum = {.store = store, .shift_ms = shift_ms};
    struct walk *walk = walk_start_in_slots(store, slots);
    while (walk_step(walk, (size_t)1 << 40, add_shifted, &sum) == WALK_MORE)
        continue;
    walk_destroy(walk);
    buffer_free(&sum.room);
    return sum.digest;
}

static void note_clock_error(struct world *world, const struct export *export)
{
    for (struct range *range = world->ranges; range < world->ranges + RANGES; range++) {
        if (slot_set_has(&export->slots, first_slot_of(world, range)))
            range->clock_error_us += export->gap.most_us - export->gap.least_us + 3 * US_PER_MS;
    }
}

void slot_checks_note_moves(struct world *world)
{
    EACH_MACHINE (world->sim, machine) {
        struct site *site = &world->sites[machine->index];
        const struct export *export = machine->process != NULL ? &moves_on(machine)->export : NULL;
        if (export == NULL || export->phase != EXPORT_WRITING ||
            site->noted_move_at_us == export->began_at_us)
            continue;
        site->noted_move_at_us = export->began_at_us;
        site->leaving_digest =
            digest_of_slots(machine->process->store, &export->slots, export->shift_ms);
        note_clock_error(world, export);
    }
}

/* Records */

/* The source deletes its keys, however long ago it had synced them. */
static bool has_synced_arrival(const struct world *world, const struct machine *machine)
{
    const struct journal *journal = &machine->process->engine->persistence.journal;
    uint64_t offset;
    return !journal->is_binding || !membership_on(machine)->leads ||
           (journal_synced_offset(journal, &offset) &&
            offset > world->sites[machine->index].unarrived_offset);
}

static void check_arrival(struct world *world, const struct shard_record *record,
                          const struct slot_set *slots, const struct machine *source)
{
    world->move_count++;
    for (size_t i = 0; i < record_member_count(record); i++) {
        const struct shard_member *member = &record_members(record)[i];
        struct machine *machine = member->is_in_sync ? world_process_of(world, member) : NULL;
        if (machine == NULL || !replication_on(machine)->whole)
            continue;
        struct store *store = machine->process->store;
        if (!store_slot_state(store)->has_arrived ||
            !slot_set_equal(&store_slot_state(store)->arriving.slots, slots) ||
            digest_of_slots(store, slots, 0) != world->sites[source->index].leaving_digest)
            sim_violate(world->sim, "node %d is given slots without the keys that node %d had",
                        machine->index, source->index);
        if (!has_synced_arrival(world, machine))
            sim_violate(world->sim, "node %d is given slots that its disk lacks", machine->index);
    }
}

/* Else one that takes over would have to count the keys, and could not tell that they were moved.
 */
static void check_departure(struct world *world, const struct shard_record *record)
{
    for (size_t i = 0; i < record_member_count(record); i++) {
        const struct shard_member *member = &record_members(record)[i];
        const struct machine *machine = member->is_in_sync ? world_process_of(world, member) : NULL;
        if (machine != NULL && replication_on(machine)->whole &&
            !store_slot_state(machine->process->store)->is_leaving_counted)
            sim_violate(world->sim, "node %d does not know that slots leave", machine->index);
    }
}

static bool may_lose_writes(const struct world *world, const struct shard_record *old,
                            const struct shard_record *next)
{
    const struct shard_member *successor = record_primary(next);
    const struct shard_member *was = record_find_member(old, slice_of(successor->name));
    if (old->epoch == 0 || (was != NULL && was->is_in_sync && was->id == successor->id))
        return false;
    const struct machine *machine = world_process_of(world, successor);
    int copy_count = 0;
    EACH_MACHINE (world->sim, each)
        copy_count += machine != NULL &&
                      world->sites[each->index].shard == world->sites[machine->index].shard;
    return !world->is_durable || copy_count != 1 || machine->process->store->slots == NULL;
}

static void begin_eras(struct world *world, const struct slot_set *slots)
{
    for (struct range *range = world->ranges; range < world->ranges + RANGES; range++) {
        if (!slot_set_has(slots, first_slot_of(world, range)))
            continue;
        range->era++;
        range->acknowledged = 0;
        range->counted.len = 0;
        range->has_lasting_key = false;
    }
}

static void check_record(struct world *world, int shard, const struct shard_record *next,
                         const struct machine *writer)
{
    struct shard_record *record = &world->records[shard];
    struct slot_set gained = next->slots;
    slot_set_remove(&gained, &record->slots);
    if (!slot_set_is_empty(&gained) && world->sites[writer->index].shard != shard)
        check_arrival(world, next, &gained, writer);
    if (slot_set_count(&next->slots) < slot_set_count(&record->slots))
        check_departure(world, record);
    if (may_lose_writes(world, record, next))
        begin_eras(world, &next->slots);
}

void slot_checks_note_write(void *context, const struct etcd_value *value, struct machine *writer)
{
    struct world *world = context;
    for (int shard = 0; shard < world->shard_count; shard++) {
        struct buffer text = {0};
        struct shard_record next;
        buffer_printf(&text, SHARD_KEY_PREFIX "%s", world_shard_name(shard));
        if (strcmp(value->key, text.data) == 0 &&
            record_decode(slice_of(value->value), &next, &text)) {
            if (writer != NULL && !world->is_restored)
                check_record(world, shard, &next, writer);
            record_free(&world->records[shard]);
            world->records[shard] = next;
        }
        buffer_free(&text);
    }
}

void slot_checks_reread_records(struct world *world)
{
    const struct buffer *values = &world->base->etcd.values;
    for (size_t i = 0; i < BUFFER_COUNT(values, struct etcd_value); i++)
        slot_checks_note_write(world, &BUFFER_ITEMS(values, struct etcd_value)[i], NULL);
}

static void check_one_owner(struct world *world)
{
    struct slot_set all = {0};
    for (int shard = 0; shard < world->shard_count; shard++) {
        if (slot_set_overlaps(&all, &world->records[shard].slots))
            sim_violate(world->sim, "two shards own a slot");
        slot_set_add(&all, &world->records[shard].slots);
    }
    if (slot_set_count(&all) < world->assigned_count)
        sim_violate(world->sim, "a slot has lost its owner");
    world->assigned_count = slot_set_count(&all);
}

/* Nodes */

static void check_serving(struct world *world, const struct machine *machine,
                          struct slot_set *served)
{
    struct slot_set foreign = machine->process->engine->cluster->open;
    if (slot_set_overlaps(served, &foreign))
        sim_violate(world->sim, "primary %d serves slots that another does", machine->index);
    slot_set_add(served, &foreign);
    slot_set_remove(&foreign, &world->records[world->sites[machine->index].shard].slots);
    if (!slot_set_is_empty(&foreign) && !world->is_restored)
        sim_violate(world->sim, "primary %d serves slots that its shard does not own",
                    machine->index);
}

static void count_if_empty(void *count, struct entry *entry)
{
    const struct value_ops *ops = value_ops_of(entry->type);
    *(size_t *)count += ops->is_empty != NULL && ops->is_empty(entry);
}

static void check_keys(struct world *world, const struct machine *machine)
{
    const struct store *store = machine->process->store;
    size_t empty_count = 0;
    table_each(&store->databases[0].keys, count_if_empty, &empty_count);
    if (empty_count > 0)
        sim_violate(world->sim, "node %d has an empty value, which a snapshot would lose",
                    machine->index);
    struct key_tally shown = store_tally(store, 0);
    struct key_tally owned = store_count_slots(store, &store_slot_state(store)->owned);
    if (shown.key_count != owned.key_count || shown.deadline_count != owned.deadline_count ||
        shown.deadline_sum_ms != owned.deadline_sum_ms)
        sim_violate(world->sim,
                    "node %d counts %" PRId64 " keys, and owns %" PRId64
                    ", or their deadlines differ",
                    machine->index, shown.key_count, owned.key_count);
}

void slot_checks_run(struct world *world)
{
    struct slot_set served = {0};
    if (!world->is_restored)
        check_one_owner(world);
    EACH_MACHINE (world->sim, machine) {
        if (!machine_is_running(machine))
            continue;
        struct site *site = &world->sites[machine->index];
        const struct process *process = machine->process;
        if (process->engine->phase == PHASE_FAILED)
            sim_violate(world->sim, "node %d exits: %s", machine->index,
                        process->engine->load_error.data);
        if (membership_is_serving(membership_on(machine)) && !process->woken)
            check_serving(world, machine, &served);
        if (replication_on(machine)->whole &&
            site->checked_change_count != process->store->change_count)
            check_keys(world, machine);
        if (!store_slot_state(process->store)->has_arrived)
            site->unarrived_offset = replication_offset(replication_on(machine));
        site->checked_change_count = process->store->change_count;
    }
}
