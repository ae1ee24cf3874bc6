/* Promise 12, judged with what only a simulation knows: the record and every node at one moment. */
#include "node/tests/sim/coordination/shard.h"

#include <inttypes.h>

/* NULL if the process that the record names has ended. */
static struct machine *process_of(const struct shard *shard, const struct shard_member *member)
{
    struct machine *machine = machine_of_member(shard, member);
    return machine->process != NULL && replication_on(machine)->node_id == member->id ? machine
                                                                                      : NULL;
}

static void check_has_all(struct shard *shard, struct machine *machine, const char *what)
{
    int64_t counter = replication_on(machine)->whole ? counter_on(machine) : INT64_MAX;
    if (counter < shard->acknowledged)
        sim_violate(shard->sim,
                    "node %d %s, but has %" PRId64 " of %" PRId64 " acknowledged writes",
                    machine->index, what, counter, shard->acknowledged);
}

static void check_serving(struct shard *shard, struct machine *machine)
{
    if (!shard->record_is_lost && membership_on(machine)->record.epoch != shard->record.epoch &&
        membership_on(machine)->record.epoch >= shard->record.promoted_epoch)
        sim_violate(shard->sim, "node %d serves although another has replaced it", machine->index);
    if (membership_on(machine)->record.epoch != shard->record.epoch)
        return;
    if (!shard->is_adopting)
        check_has_all(shard, machine, "serves");
    shard->history = replication_on(machine)->history;
}

void invariants_check(struct shard *shard)
{
    const struct shard_record *record = &shard->record;
    EACH_MACHINE (shard->sim, machine) {
        if (!machine_is_running(machine) || membership_on(machine) == NULL)
            continue;
        shard->nodes[machine->index].ran_at_us = shard->sim->now_us;
        if (membership_is_serving(membership_on(machine)))
            check_serving(shard, machine);
    }
    for (size_t i = 0; i < record_member_count(record); i++) {
        const struct shard_member *member = &record_members(record)[i];
        struct machine *machine = member->is_in_sync ? process_of(shard, member) : NULL;
        if (machine == NULL)
            continue;
        shard->in_sync_ran_at_us = shard->sim->now_us;
        if (!shard->is_adopting)
            check_has_all(shard, machine, "is in sync");
    }
}

void invariants_begin_era(struct shard *shard)
{
    shard->era++;
    shard->acknowledged = 0;
    shard->replies_seen.len = 0;
}

/* One that has only just started may have more than the report of its predecessor said. */
static bool has_reported(const struct membership *membership)
{
    return membership != NULL && membership->misses_primary && membership->replication->whole;
}

/* The new primary was not in sync. */
static void check_lossy_takeover(struct shard *shard, const struct shard_member *successor)
{
    const struct shard_record *record = &shard->record;
    struct machine *chosen = process_of(shard, successor);
    for (size_t i = 0; i < record_member_count(record); i++) {
        const struct shard_member *member = &record_members(record)[i];
        struct machine *machine = machine_of_member(shard, member);
        if (member->is_in_sync && process_of(shard, member) != NULL)
            sim_violate(shard->sim, "%s takes over, although node %d is in sync", successor->name,
                        machine->index);
        if (shard->nodes[machine->index].ran_at_us <= shard->in_sync_ran_at_us)
            sim_violate(shard->sim, "%s takes over without word from node %d", successor->name,
                        machine->index);
        const struct membership *other = membership_on(machine);
        if (chosen == NULL || !has_reported(other) ||
            history_judge(&shard->history, replication_position(other->replication)) !=
                HISTORY_HOLDS)
            continue;
        if (counter_on(machine) > counter_on(chosen) && counter_on(chosen) < shard->acknowledged)
            sim_violate(shard->sim, "%s takes over, although node %d is further ahead",
                        successor->name, machine->index);
    }
}

void invariants_note_write(void *context, const struct etcd_value *value, struct machine *writer)
{
    struct shard *shard = context;
    struct shard_record next;
    struct buffer error = {0};
    if (strcmp(value->key, RECORD_KEY) != 0)
        return;
    if (value->value == NULL || !record_decode(slice_of(value->value), &next, &error)) {
        sim_violate(shard->sim, "node %d has spoiled the record", writer->index);
        buffer_free(&error);
        return;
    }
    const struct shard_member *successor = record_primary(&next);
    const struct shard_member *was = record_find_member(&shard->record, slice_of(successor->name));
    if (slot_set_count(&next.slots) != SLOT_COUNT)
        sim_violate(shard->sim, "node %d has dropped slots from the record", writer->index);
    if (next.promoted_epoch == next.epoch && next.epoch != shard->record.epoch) {
        shard->record_is_lost = false;
    } else if (shard->record_is_lost) {
        sim_violate(shard->sim, "node %d has written a record in place of a lost one",
                    writer->index);
    } else if (shard->record.epoch != 0 &&
               (was == NULL || !was->is_in_sync || was->id != successor->id)) {
        check_lossy_takeover(shard, successor);
        invariants_begin_era(shard);
    }
    record_free(&shard->record);
    shard->record = next;
    shard->record_write_count++;
}
