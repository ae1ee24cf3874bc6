/* Brings a primary and its replicas under a coordinator, one by one in any order, by CONFIG SET or
 * by a restart. */
#include "node/tests/sim/coordination/shard.h"

#include <stdio.h>

enum {
    WRITE_COUNT = 20,
    WAIT_MS = 8000,
};

static void write_on(struct shard *shard, struct machine *primary)
{
    for (int i = 0; i < WRITE_COUNT; i++)
        machine_call(primary, OPERATOR, "INCR counter");
    shard->acknowledged = shard->may_have_run_count += WRITE_COUNT;
    shard_run_for(shard, 100);
}

static bool is_whole_elsewhere(struct shard *shard, const struct machine *excepted)
{
    EACH_MACHINE (shard->sim, machine) {
        if (machine != excepted && counter_on(machine) == shard->acknowledged)
            return true;
    }
    return false;
}

static void bring_under_coordinator(struct shard *shard, struct machine *machine)
{
    snprintf(machine->directives, sizeof machine->directives, COORDINATED);
    /* Without files, the last copy of the data would go with its process. */
    if (sim_below(shard->sim, 2) == 0 ||
        (!machine_keeps_files(machine) && !is_whole_elsewhere(shard, machine))) {
        machine_note(machine, "it gets a coordinator");
        machine_call(machine, OPERATOR, "CONFIG SET " COORDINATED);
        return;
    }
    fault_stop(shard, machine);
    machine_start(machine, NULL);
}

void shard_adopt(struct shard *shard)
{
    struct sim *sim = shard->sim;
    struct machine *primary = &sim->machines[0];
    shard->is_adopting = true;
    EACH_MACHINE (sim, machine) {
        machine->directives[0] = '\0';
        machine_start(machine, machine != primary ? primary : NULL);
    }
    shard_run_for(shard, 400);
    write_on(shard, primary);
    for (int left = sim->machine_count; left > 0;) {
        struct machine *machine = &sim->machines[sim_below(sim, sim->machine_count)];
        if (machine->directives[0] != '\0')
            continue;
        left--;
        bring_under_coordinator(shard, machine);
        shard_run_for(shard, 1 + sim_below(sim, sim_below(sim, 4) == 0 ? WAIT_MS : 300));
    }
    shard_heal(shard);
    shard->is_adopting = false;
}
