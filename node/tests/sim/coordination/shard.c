#include "node/tests/sim/coordination/shard.h"

#include "proto/memory.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    HEALING_MS = 20000
};

const struct membership *membership_on(const struct machine *machine)
{
    return machine->process != NULL ? machine->process->engine->membership : NULL;
}

int64_t counter_on(struct machine *machine)
{
    return stored_number(machine, 0, (const char *[]){"GET", "counter", NULL});
}

struct machine *machine_of_member(const struct shard *shard, const struct shard_member *member)
{
    struct slice host;
    int port;
    member_name_split(slice_of(member->name), &host, &port);
    return &shard->sim->machines[port - FIRST_PORT];
}

struct machine *shard_primary(const struct shard *shard)
{
    return machine_of_member(shard, record_primary(&shard->record));
}

static void after_step(void *context)
{
    struct shard *shard = context;
    etcd_tick(&shard->etcd);
    EACH_MACHINE (shard->sim, machine)
        clients_take_replies(shard, machine);
    invariants_check(shard);
    EACH_MACHINE (shard->sim, machine) {
        if (machine->process != NULL && shard->nodes[machine->index].is_busy)
            network_send_busy_notices(machine);
        if (machine->process != NULL && shard->has_clients)
            clients_send(shard, machine);
    }
}

struct shard *shard_create(uint64_t seed, int machine_count, int64_t failover_after_ms,
                           const char *directives)
{
    struct shard *shard = memory_zeroed(1, sizeof *shard);
    buffer_printf(&shard->directives, "failover-after-ms %" PRId64 "\n%s", failover_after_ms,
                  directives);
    shard->failover_after_ms = failover_after_ms;
    shard->sim = sim_create(seed, machine_count, shard->directives.data);
    shard->sim->check = after_step;
    shard->sim->check_context = shard;
    etcd_attach(&shard->etcd, shard->sim);
    shard->etcd.on_write = invariants_note_write;
    shard->etcd.context = shard;
    EACH_MACHINE (shard->sim, machine)
        snprintf(machine->directives, sizeof machine->directives, COORDINATED);
    return shard;
}

void shard_destroy(struct shard *shard)
{
    sim_destroy(shard->sim);
    etcd_free(&shard->etcd);
    for (int i = 0; i < MACHINES_MAX; i++) {
        buffer_free(&shard->nodes[i].calls[0]);
        buffer_free(&shard->nodes[i].calls[1]);
    }
    record_free(&shard->record);
    buffer_free(&shard->directives);
    buffer_free(&shard->replies_seen);
    free(shard);
}

void shard_print_logs(struct shard *shard)
{
    EACH_MACHINE (shard->sim, machine)
        fprintf(stderr, "Log of node %d:\n%.*s\n", machine->index,
                SLICE_FORMAT(buffer_slice(&machine->log)));
    const struct etcd_value *changes = BUFFER_ITEMS(&shard->etcd.changes, struct etcd_value);
    for (size_t i = 0; i < BUFFER_COUNT(&shard->etcd.changes, struct etcd_value); i++)
        fprintf(stderr, "etcd at %" PRId64 " ms: %s %s\n", changes[i].at_us / US_PER_MS,
                changes[i].key, changes[i].value != NULL ? changes[i].value : "is deleted");
}

void shard_start_all(struct shard *shard)
{
    EACH_MACHINE (shard->sim, machine) {
        if (machine->process == NULL)
            machine_start(machine, NULL);
    }
}

bool shard_run_until(struct shard *shard, bool (*condition)(struct shard *), int64_t limit_ms)
{
    struct sim *sim = shard->sim;
    int64_t until_us = sim->now_us + limit_ms * US_PER_MS;
    while (sim->violation[0] == '\0' && sim->now_us < until_us) {
        if (condition != NULL && condition(shard))
            return true;
        sim_step(sim, US_PER_MS + sim_below(sim, 10 * US_PER_MS));
    }
    return condition != NULL && condition(shard);
}

void shard_run_for(struct shard *shard, int64_t duration_ms)
{
    shard_run_until(shard, NULL, duration_ms);
}

bool shard_is_settled(struct shard *shard)
{
    const struct etcd_value *stored = etcd_get(&shard->etcd, RECORD_KEY);
    bool serves = false;
    EACH_MACHINE (shard->sim, machine) {
        const struct membership *membership = membership_on(machine);
        if (stored == NULL || membership == NULL || membership->revision != stored->revision ||
            !membership_is_in_sync(membership) || membership->fence != FENCE_NONE ||
            membership->bid_revision != NO_REVISION || membership->misses_primary ||
            membership->wants_promotion || membership->settings.is_leaving ||
            membership->leader.is_stand_in ||
            replication_on(machine)->handover.state != HANDOVER_NONE)
            return false;
        serves |= membership_is_serving(membership);
    }
    return serves;
}

static bool has_healed(struct shard *shard)
{
    shard_start_all(shard);
    EACH_MACHINE (shard->sim, machine) {
        if (shard->has_clients &&
            shard->nodes[machine->index].served_write_sent_at_us < shard->healed_at_us)
            return false;
    }
    return shard_is_settled(shard);
}

void shard_heal(struct shard *shard)
{
    network_heal(shard->sim);
    etcd_set_routes(&shard->etcd, (struct etcd_route){0});
    EACH_MACHINE (shard->sim, machine)
        fault_resume(shard, machine);
    shard->healed_at_us = shard->sim->now_us;
    if (!shard_run_until(shard, has_healed, HEALING_MS))
        sim_violate(shard->sim, "the healed shard does not serve on every node");
}
