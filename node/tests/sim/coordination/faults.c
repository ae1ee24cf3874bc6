#include "node/engine/turn/shutdown.h"
#include "node/tests/sim/coordination/shard.h"

enum {
    STOPPING_MS = 15000
};

void fault_kill(struct shard *shard, struct machine *machine)
{
    struct sim *sim = shard->sim;
    if (machine->process == NULL)
        return;
    clients_take_replies(shard, machine);
    shard->nodes[machine->index].is_busy = false;
    machine_crash(machine);
    if (sim_below(sim, 2) == 0) {
        network_lose_goodbyes(machine);
        sim_disk_lose_power(&machine->disk);
    }
}

void fault_pause(struct shard *shard, struct machine *machine)
{
    if (machine->process == NULL)
        return;
    machine_note(machine, "it is paused");
    machine->pauses_at = (enum pause_point)sim_below(shard->sim, PAUSE_AFTER_COMMANDS + 1);
    machine->is_paused |= machine->pauses_at == PAUSE_NOWHERE;
}

void fault_resume(struct shard *shard, struct machine *machine)
{
    if (machine->is_paused)
        machine_note(machine, "it goes on");
    machine->is_paused = shard->nodes[machine->index].is_busy = false;
    machine->pauses_at = PAUSE_NOWHERE;
}

void fault_isolate(struct shard *shard, const struct machine *machine)
{
    for (int other = 0; other < shard->sim->machine_count; other++)
        network_set(shard->sim, machine->index, other, (struct route){.stalled = true});
}

void fault_stop(struct shard *shard, struct machine *machine)
{
    if (!machine_is_running(machine))
        return;
    struct engine *engine = machine->process->engine;
    machine_note(machine, "it gets SIGTERM");
    machine->pauses_at = PAUSE_NOWHERE;
    shutdown_begin(engine, 0, NULL);
    machine->process->woken = true;
    int64_t until_us = shard->sim->now_us + STOPPING_MS * US_PER_MS;
    while (engine->phase != PHASE_STOPPED && shard->sim->violation[0] == '\0') {
        shard_run_for(shard, 1);
        if (shard->sim->now_us > until_us)
            sim_violate(shard->sim, "node %d does not stop", machine->index);
    }
    machine_crash(machine);
}

static int64_t draw_delay_us(const struct shard *shard)
{
    return sim_below(shard->sim,
                     (2 * shard->failover_after_ms * US_PER_MS) >> sim_below(shard->sim, 5));
}

static void disturb_link(struct shard *shard, struct machine *machine)
{
    struct sim *sim = shard->sim;
    int other = (int)sim_below(sim, sim->machine_count);
    int64_t kind = sim_below(sim, 6);
    struct route route = {.delay_us = kind < 2 ? draw_delay_us(shard) : 0,
                          .stalled = kind == 2 || kind == 3,
                          .cut = kind == 4};
    int64_t ways = sim_below(sim, 3);
    if (ways != 0)
        sim->routes[machine->index][other] = route;
    if (ways != 1)
        sim->routes[other][machine->index] = route;
}

static void disturb_etcd(struct shard *shard, struct machine *machine)
{
    struct sim *sim = shard->sim;
    struct etcd_route route = {
        .delay_us = sim_below(sim, 3) == 0 ? draw_delay_us(shard) / 2 : 0,
        .watch_lag_us = sim_below(sim, 2) == 0 ? 4 * draw_delay_us(shard) : 0,
        .report_lead_us = (sim_below(sim, 3) - 1) * 4 * draw_delay_us(shard),
        .is_cut = sim_below(sim, 4) == 0,
        .hides_its_fault = sim_below(sim, 2) == 0,
        .flaky_percent = (int)sim_below(sim, 3) * 40,
    };
    if (sim_below(sim, 3) == 0)
        etcd_set_routes(&shard->etcd, route);
    else
        shard->etcd.sessions[machine->index].route = route;
}

static void restart(struct shard *shard, struct machine *machine)
{
    fault_kill(shard, machine);
    if (sim_below(shard->sim, 4) == 0)
        sim_disk_wipe(&machine->disk);
    shard_run_for(shard, 1 + draw_delay_us(shard) / US_PER_MS);
    machine_start(machine, NULL);
}

/* As the primary of another shard does, when it gives this one slots. */
static void rewrite_record(struct shard *shard)
{
    etcd_put(&shard->etcd, RECORD_KEY, etcd_get(&shard->etcd, RECORD_KEY)->value);
}

static void order(struct machine *machine, const char *command)
{
    if (machine_is_running(machine) && machine_has_answered(machine, OPERATOR))
        machine_call(machine, OPERATOR, "%s", command);
}

void fault_at_random(struct shard *shard)
{
    struct sim *sim = shard->sim;
    struct machine *machine = sim_below(sim, 3) == 0
                                  ? shard_primary(shard)
                                  : &sim->machines[sim_below(sim, sim->machine_count)];
    int64_t draw = sim_below(sim, 100);
    if (draw < 25)
        disturb_link(shard, machine);
    else if (draw < 45)
        disturb_etcd(shard, machine);
    else if (draw < 52)
        fault_pause(shard, machine);
    else if (draw < 62)
        fault_resume(shard, machine);
    else if (draw < 65)
        fault_kill(shard, machine);
    else if (draw < 72)
        restart(shard, machine);
    else if (draw < 75)
        fault_stop(shard, machine);
    else if (draw < 83)
        order(shard_primary(shard), "FAILOVER");
    else if (draw < 85)
        order(machine, "BGSAVE");
    else if (draw < 88)
        fault_isolate(shard, machine);
    else if (draw < 91)
        etcd_compact(&shard->etcd);
    else if (draw < 93)
        rewrite_record(shard);
    else
        network_heal(sim);
}
