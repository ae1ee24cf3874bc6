/* Nodes with files, at the hands of an operator who does anything in any order. */
#include "node/tests/sim/sim.h"

enum {
    ROUNDS = 2
};

static const char *const file_settings[] = {
    "save \"\"",
    "save 3600 1",
    "save 1 5",
    "save \"\"\nappendonly yes\nappendfsync always",
    "save 3600 1\nappendonly yes\nappendfsync always\nauto-aof-rewrite-min-size 8kb",
    "save 3600 1\nappendonly yes",
};

static struct machine *any_machine(struct sim *sim)
{
    return &sim->machines[sim_below(sim, 2) ? sim->primary : sim_below(sim, sim->machine_count)];
}

/* Small enough to be slewed, or far beyond any round trip. */
static int64_t random_step_us(struct sim *sim)
{
    static const int64_t sizes_ms[] = {20, 600000, 86400000};
    return sizes_ms[sim_below(sim, COUNT_OF(sizes_ms))] * (sim_below(sim, 2) ? 1000 : -1000);
}

/* Each does something to a machine that is running. */

static void stop(struct machine *machine)
{
    operator_stop(machine);
}

static void restart(struct machine *machine)
{
    static void (*const ways[])(struct machine *) = {stop, machine_crash, operator_cut_power};
    struct sim *sim = machine->sim;
    ways[sim_below(sim, COUNT_OF(ways))](machine);
    if (sim_below(sim, 6) == 0)
        operator_wipe(machine);
    if (sim_below(sim, 6) == 0)
        machine_step_clock(machine, random_step_us(sim));
    if (sim_below(sim, 4) == 0)
        return;
    sim_run_for(sim, sim_below(sim, 2) ? 10 : 1500);
    operator_start(machine);
}

static void pause_machine(struct machine *machine)
{
    machine_note(machine, "it is paused");
    machine->is_paused = true;
}

static void resume_machine(struct machine *machine)
{
    machine_note(machine, "it goes on");
    machine->is_paused = false;
    machine->resumed_at_us = machine->sim->now_us;
}

static void save(struct machine *machine)
{
    if (machine_keeps_files(machine))
        operator_back_up(machine);
}

static void restore(struct machine *machine)
{
    if (machine->follows == NULL && machine->sim->backup.file.len > 0)
        operator_restore(machine);
}

static void forget_log_flag(struct machine *machine)
{
    if (!machine->process->config.appendonly)
        return;
    operator_stop(machine);
    operator_start_without_log(machine);
    operator_start(machine);
}

/* Its flags stay as they are. */
static void detach(struct machine *machine)
{
    machine_call(machine, OPERATOR, "REPLICAOF NO ONE");
    /* It may be attached again before the next check, and then takes the primary's data. */
    machine->process->followed_id = 0;
}

static void join_chain(struct machine *machine)
{
    const struct machine *upstream = any_machine(machine->sim);
    if (machine->follows != NULL && upstream != machine)
        operator_follow(machine, upstream);
}

static void fail_over(struct machine *machine)
{
    if (machine->follows == NULL || !replication_is_promotable(replication_on(machine)))
        return;
    operator_promote(machine);
    EACH_MACHINE (machine->sim, other) {
        if (other != machine && machine_is_running(other) && sim_below(machine->sim, 4) > 0)
            operator_follow(other, machine);
    }
}

static void step_clock(struct machine *machine)
{
    machine_step_clock(machine, random_step_us(machine->sim));
}

static void put_clock_right(struct machine *machine)
{
    machine_step_clock(machine, -machine->skew_us);
}

static void disturb_network(struct machine *machine)
{
    if (sim_below(machine->sim, 2))
        sim_disturb_route(machine->sim);
    else
        network_heal(machine->sim);
}

/* So that the next sync is a full one, and is still going when something else happens. */
static void fall_behind(struct machine *machine)
{
    if (machine->follows == NULL)
        return;
    struct sim *sim = machine->sim;
    network_set(sim, machine->index, machine->follows->index, (struct route){.cut = true});
    sim_load(sim, 40);
    network_set(sim, machine->index, machine->follows->index, (struct route){0});
    sim_run_for(sim, 52);
}

static void idle(struct machine *machine)
{
    sim_run_for(machine->sim, 2500);
}

static void act(struct sim *sim)
{
    static void (*const actions[])(struct machine *) = {
        restart,    restart,         restart,         restart,     restart,   pause_machine,
        save,       restore,         forget_log_flag, detach,      idle,      join_chain,
        step_clock, put_clock_right, disturb_network, fall_behind, fail_over,
    };
    struct machine *machine = any_machine(sim);
    if (machine->process == NULL)
        operator_start(machine);
    else if (machine->is_paused)
        resume_machine(machine);
    else
        actions[sim_below(sim, COUNT_OF(actions))](machine);
}

static void heal(struct sim *sim)
{
    struct machine *primary = &sim->machines[sim->primary];
    network_heal(sim);
    EACH_MACHINE (sim, machine) {
        if (machine->is_paused)
            resume_machine(machine);
        if (machine == primary)
            continue;
        machine->follows = primary;
        if (machine->process == NULL)
            operator_start(machine);
        while (!replication_on(machine)->replica ||
               replication_on(machine)->upstream.address.port != FIRST_PORT + primary->index) {
            machine_follow(machine, primary);
            sim_step(sim, 5 * US_PER_MS);
        }
    }
    if (primary->process == NULL)
        operator_start(primary);
    sim_converge(sim);
    check_note_one_clock(sim);
    sim_load(sim, 6);
}

const char *sim_run_file_episodes(struct sim *sim)
{
    const char *usual = file_settings[sim_below(sim, COUNT_OF(file_settings))];
    sim->window_bytes = (size_t)1000 << sim_below(sim, 8);
    sim->frame_bytes = (size_t)200 << sim_below(sim, 8);
    EACH_MACHINE (sim, machine) {
        machine->files =
            sim_below(sim, 4) > 0 ? usual : file_settings[sim_below(sim, COUNT_OF(file_settings))];
        machine->disk.delay_us = sim_below(sim, 3) * 15 * US_PER_MS;
        machine->skew_us = sim_below(sim, 3) == 0 ? random_step_us(sim) : 0;
        machine->follows = machine->index > 0 ? &sim->machines[0] : NULL;
    }
    heal(sim);
    for (int round = 0; round < ROUNDS; round++) {
        for (int64_t left = 2 + sim_below(sim, 7); left > 0 && sim->violation[0] == '\0'; left--) {
            act(sim);
            sim_load(sim, sim_below(sim, 3) == 0 ? 0 : sim_below(sim, 10));
        }
        if (sim->violation[0] == '\0')
            heal(sim);
    }
    return sim->violation;
}
