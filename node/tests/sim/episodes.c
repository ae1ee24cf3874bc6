/* A run is a few episodes. Each loads the cluster under random faults, does something to the
 * primary, checks what must have survived, and then heals everything and waits for one state. */
#include "node/tests/sim/sim.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    EPISODES = 2
};

static struct machine *primary_of(struct sim *sim)
{
    return &sim->machines[sim->primary];
}

static struct machine *any_replica(struct sim *sim)
{
    return &sim->machines[(sim->primary + 1 + sim_below(sim, sim->machine_count - 1)) %
                          sim->machine_count];
}

static int64_t random_skew_us(struct sim *sim)
{
    static const int64_t sizes_ms[] = {0, 50, 3000, 3600000};
    return sizes_ms[sim_below(sim, COUNT_OF(sizes_ms))] * (sim_below(sim, 2001) - 1000);
}

/* Faults */

void sim_disturb_route(struct sim *sim)
{
    int from = (int)sim_below(sim, sim->machine_count);
    int to = sim_below(sim, 2) ? any_replica(sim)->index : sim->primary;
    struct route route = {0};
    int64_t kind = sim_below(sim, 7);
    route.delay_us = kind < 2 ? sim_below(sim, 150 * US_PER_MS) : 0;
    route.stalled = kind == 2;
    route.cut = kind == 3;
    route.corrupt_after = kind == 4 ? 1 + (size_t)sim_below(sim, 2000) : 0;
    if (route.cut || sim_below(sim, 2))
        network_set(sim, from, to, route);
    else
        sim->routes[from][to] = route;
}

static void disturb_replica(struct sim *sim, bool may_crash)
{
    struct machine *replica = any_replica(sim);
    /* Any machine at all, so there are chains, cycles and nodes that follow themselves. */
    struct machine *upstream = &sim->machines[sim_below(sim, sim->machine_count)];
    int64_t kind = sim_below(sim, 3);
    if (replica->process == NULL)
        machine_start(replica, primary_of(sim));
    else if (kind == 0 && may_crash)
        machine_crash(replica);
    else if (kind == 1)
        machine_follow(replica, upstream);
    else
        engine_pause(replica->process->engine, PAUSE_WRITE,
                     replica->process->engine->state.now_us + sim_below(sim, 200 * US_PER_MS));
}

static void disturb(struct sim *sim, bool may_crash)
{
    int64_t kind = sim_below(sim, 6);
    if (kind < 3)
        sim_disturb_route(sim);
    else if (kind < 5)
        disturb_replica(sim, may_crash);
    else
        machine_step_clock(&sim->machines[sim_below(sim, sim->machine_count)], random_skew_us(sim));
}

static void random_step(struct sim *sim)
{
    sim_step(sim, 1 + sim_below(sim, sim_below(sim, 6) == 0 ? 60 * US_PER_MS : 4 * US_PER_MS));
}

void sim_load(struct sim *sim, int64_t steps)
{
    for (; steps > 0 && sim->violation[0] == '\0'; steps--) {
        EACH_MACHINE (sim, machine) {
            if (machine_is_running(machine) && !replication_on(machine)->replica &&
                sim_below(sim, 2))
                workload_write(machine);
            if (machine_is_running(machine) && machine->forwards && sim_below(sim, 2))
                check_send_forwarded_writes(machine);
        }
        random_step(sim);
    }
}

static void load_under_faults(struct sim *sim, bool may_crash)
{
    for (int64_t faults = 2 + sim_below(sim, 6); faults > 0; faults--) {
        disturb(sim, may_crash);
        sim_load(sim, sim_below(sim, 12));
    }
}

static void heal(struct sim *sim)
{
    network_heal(sim);
    EACH_MACHINE (sim, machine) {
        if (machine->process == NULL)
            machine_start(machine, primary_of(sim));
        else if (machine != primary_of(sim))
            machine_follow(machine, primary_of(sim));
    }
    sim_load(sim, 6);
    sim_converge(sim);
    check_note_one_clock(sim);
}

/* What must survive */

static void expect_survival(struct sim *sim, struct position position, const char *what)
{
    char token[POSITION_TOKEN_SIZE];
    position_format(position, token);
    machine_call(primary_of(sim), READER, "%s", ""); /* an earlier demotion may have closed it */
    const char *reply = machine_call(primary_of(sim), READER, "LAPSE.AWAIT %s 1", token);
    if (position.offset > 0 && strcmp(reply, "+OK\r\n") != 0)
        sim_violate(sim, "%s lost writes: %s", what, reply);
}

static void expect_one_writable(struct sim *sim)
{
    int count = 0;
    EACH_MACHINE (sim, machine)
        count += machine->process != NULL && !replication_on(machine)->replica;
    if (count > 1)
        sim_violate(sim, "a planned failover made two primaries");
}

static void adopt_new_primary(struct sim *sim)
{
    EACH_MACHINE (sim, machine) {
        if (machine->process != NULL && !replication_on(machine)->replica)
            sim->primary = machine->index;
    }
}

static struct machine *furthest_replica(struct sim *sim, bool returning)
{
    struct machine *best = NULL;
    EACH_MACHINE (sim, machine) {
        const struct replication *node = machine->process != NULL ? replication_on(machine) : NULL;
        if (node == NULL || !node->replica || !node->whole || !node->member)
            continue;
        struct address primary = {SIM_HOST, FIRST_PORT + sim->primary};
        if (returning &&
            (!address_equal(&node->upstream.address, &primary) || node->sources.count == 0 ||
             node->sources.ids[0] != address_hash(&primary)))
            continue;
        if (best == NULL || node->log.end > replication_on(best)->log.end)
            best = machine;
    }
    return best;
}

/* Nothing that the replica hid comes back, and no TTL jumps. */
static void promote(struct sim *sim, struct machine *replica)
{
    int64_t before_us = sync_now_us(&replica->process->engine->sync);
    machine_call(replica, OPERATOR, "REPLICAOF NO ONE");
    if (sync_now_us(&replica->process->engine->sync) != before_us)
        sim_violate(sim, "time jumped when node %d was promoted", replica->index);
    sim->primary = replica->index;
}

/* Episodes */

/* Whatever the network does, FAILOVER ends with one primary that has every write. */
static void fail_over(struct sim *sim)
{
    struct machine *old = primary_of(sim);
    load_under_faults(sim, true);
    if (sim_below(sim, 2))
        machine_call(old, OPERATOR, "FAILOVER TIMEOUT 300");
    else
        machine_call(old, OPERATOR, "FAILOVER TO " SIM_HOST " %d",
                     FIRST_PORT + any_replica(sim)->index);
    struct position written = replication_position(replication_on(old));
    /* A reply whose line end is damaged is waited for until repl-timeout. */
    int64_t limit_us = sim->now_us + replication_on(old)->settings.timeout_us + 10 * US_PER_SECOND;
    for (int step = 0; replication_on(old)->handover.state != HANDOVER_NONE; step++) {
        if (step < 6 && sim_below(sim, 2))
            sim_disturb_route(sim);
        if (step == 20)
            network_heal(sim);
        if (sim->now_us > limit_us)
            sim_violate(sim, "FAILOVER did not end");
        if (sim->violation[0] != '\0')
            return;
        workload_write(old);
        if (old->forwards)
            check_send_forwarded_writes(old);
        random_step(sim);
        expect_one_writable(sim);
    }
    adopt_new_primary(sim);
    expect_survival(sim, written, "FAILOVER");
}

static void promote_as_sentinel(struct sim *sim)
{
    struct machine *old = primary_of(sim);
    struct machine *chosen = any_replica(sim);
    network_set(sim, old->index, chosen->index,
                (struct route){.delay_us = sim_below(sim, 80 * US_PER_MS)});
    sim_load(sim, 10);
    machine_call(chosen, SENTINEL, "MULTI;SLAVEOF NO ONE;EXEC");
    while (!machine_has_answered(chosen, SENTINEL) && sim->violation[0] == '\0') {
        sim_load(sim, 1);
        expect_one_writable(sim);
    }
    sim->primary = chosen->index;
    expect_survival(sim, replication_position(replication_on(old)), "Sentinel's failover");
}

static void set_sync_replicas(struct machine *machine, struct slice count)
{
    struct buffer error = {0};
    config_set(&machine->process->config, (struct slice[]){SLICE("sync-replicas"), count}, 2, true,
               &error);
    buffer_free(&error);
}

/* With sync-replicas 1, the replica furthest ahead has every acknowledged write. */
static void kill_and_promote(struct sim *sim)
{
    struct machine *old = primary_of(sim);
    struct position sent = {0};
    struct position acknowledged = {0};
    set_sync_replicas(old, SLICE("1"));
    for (int step = 0; step < 40; step++) {
        if (sim_below(sim, 8) == 0)
            disturb(sim, false);
        bool idle = machine_has_answered(old, OPERATOR);
        if (strstr(machine_call(old, OPERATOR, "%s", ""), "+OK") != NULL)
            acknowledged = sent;
        if (idle) {
            machine_call(old, OPERATOR, "SET careful %d", step);
            sent = replication_position(replication_on(old));
            sent.offset = client_writes_of(&old->process->engine->confirmations,
                                           &old->process->clients[OPERATOR].client)
                              ->written_offset;
        }
        sim_load(sim, 1);
    }
    machine_crash(old);
    promote(sim, furthest_replica(sim, false));
    expect_survival(sim, acknowledged, "a promotion under sync-replicas");
}

/* A primary that restarts empty gets back all that its furthest replica had. */
static void restart_empty(struct sim *sim)
{
    struct machine *primary = primary_of(sim);
    load_under_faults(sim, true);
    machine_crash(primary);
    network_heal(sim);
    sim_run_for(sim, 250); /* every replica notices, and a pause ends */
    const struct machine *furthest = furthest_replica(sim, true);
    struct position kept =
        furthest != NULL ? replication_position(replication_on(furthest)) : (struct position){0};
    machine_step_clock(primary, random_skew_us(sim));
    machine_start(primary, NULL);
    while (replication_delays_writes(replication_on(primary)) && sim->violation[0] == '\0') {
        workload_write(primary);
        sim_step(sim, 20 * US_PER_MS);
    }
    expect_survival(sim, kept, "a restart");
}

/* Two primaries take writes, and then the old one must give its own up. */
static void split_brain(struct sim *sim)
{
    load_under_faults(sim, true);
    struct machine *chosen = furthest_replica(sim, false);
    if (chosen == NULL)
        return;
    network_set(sim, sim->primary, chosen->index, (struct route){.stalled = true});
    promote(sim, chosen);
    sim_load(sim, 10);
    load_under_faults(sim, true);
}

static void only_faults(struct sim *sim)
{
    load_under_faults(sim, true);
    load_under_faults(sim, true);
}

const char *sim_run_episodes(struct sim *sim)
{
    static void (*const episodes[])(struct sim *) = {
        only_faults, fail_over, promote_as_sentinel, kill_and_promote, restart_empty, split_brain,
    };
    sim->window_bytes = (size_t)2000 << sim_below(sim, 8);
    sim->frame_bytes = (size_t)200 << sim_below(sim, 8);
    EACH_MACHINE (sim, machine)
        machine->skew_us = random_skew_us(sim);
    machine_start(primary_of(sim), NULL);
    sim_step(sim, 300 * US_PER_MS);
    sim_load(sim, 30);
    heal(sim);
    for (int i = 0; i < EPISODES && sim->violation[0] == '\0'; i++) {
        episodes[sim_below(sim, sim->models_redis ? 1 : COUNT_OF(episodes))](sim);
        heal(sim);
    }
    return sim->violation;
}
