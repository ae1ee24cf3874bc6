/* What an operator does to machines, and what that changes in what the checks may ask for. */
#include "node/tests/sim/sim.h"

enum {
    BOOT_MS = 500
};

void operator_follow(struct machine *machine, const struct machine *primary)
{
    machine->follows = primary;
    machine_follow(machine, primary);
}

void operator_promote(struct machine *machine)
{
    const char *reply = machine_call(machine, OPERATOR, "REPLICAOF NO ONE");
    if (replication_on(machine)->replica)
        sim_violate(machine->sim, "node %d was not promoted: %s", machine->index, reply);
    machine->follows = NULL;
    machine->sim->primary = machine->index;
}

static bool has_healthy_links(const struct sim *sim)
{
    for (int from = 0; from < MACHINES_MAX; from++) {
        for (int to = 0; to < MACHINES_MAX; to++) {
            const struct route *route = &sim->routes[from][to];
            if (route->delay_us != 0 || route->stalled || route->cut || route->corrupt_after != 0)
                return false;
        }
    }
    return true;
}

void operator_start(struct machine *machine)
{
    struct sim *sim = machine->sim;
    bool may_have_wrong_time = machine->files_predate_a_step || machine->lacks_its_flags;
    int64_t may_die_early_until_us = sim->may_die_early_until_us;
    int64_t may_outlive_until_us = sim->may_outlive_until_us;
    if (may_have_wrong_time)
        check_excuse_lifetimes(sim, true);
    machine_start(machine, machine->follows);
    if (machine->follows != NULL || machine->lacks_its_flags || !has_healthy_links(sim))
        return;
    /* Undisturbed, it must get both the data and the time from the replicas that it had. */
    if (check_expect_recovery(machine)) {
        sim->may_die_early_until_us = may_die_early_until_us;
        sim->may_outlive_until_us = may_outlive_until_us;
    }
    int64_t limit_us = sim->now_us + 30 * US_PER_SECOND;
    while (!machine_serves_as_primary(machine) && sim->violation[0] == '\0') {
        workload_write(machine);
        sim_step(sim, (replication_on(machine)->recovery.pulling ? 5 : 40) * US_PER_MS);
        if (sim->now_us > limit_us)
            sim_violate(sim, "primary %d does not serve after its restart", machine->index);
    }
}

bool operator_stop(struct machine *machine)
{
    struct ledger held = ledger_of(machine->process->store);
    bool is_saved = replication_on(machine)->whole && machine_keeps_files(machine);
    is_saved &= machine_shut_down(machine);
    if (is_saved)
        check_note_durable(machine, &held);
    machine->is_restored &= !is_saved;
    machine_crash(machine);
    return is_saved;
}

void operator_cut_power(struct machine *machine)
{
    machine_crash(machine);
    machine_note(machine, "that was a power cut");
    network_lose_goodbyes(machine);
    sim_disk_lose_power(&machine->disk);
    sim_run_for(machine->sim, BOOT_MS);
}

void operator_wipe(struct machine *machine)
{
    machine_note(machine, "its disk is wiped");
    sim_disk_wipe(&machine->disk);
    machine->owed = (struct owed_writes){0};
    machine->is_restored = false;
}

bool operator_save(struct machine *machine)
{
    struct ledger held = ledger_of(machine->process->store);
    bool is_saved = false;
    machine_call(machine, OPERATOR, "SAVE");
    while (!machine_has_answered(machine, OPERATOR)) {
        sim_step(machine->sim, 5 * US_PER_MS);
        is_saved = strcmp(machine_call(machine, OPERATOR, "%s", ""), "+OK\r\n") == 0;
    }
    /* As in Redis, an append-only file that is still to be written anew wins over a snapshot. */
    const struct journal *journal = &machine->process->engine->persistence.journal;
    if (is_saved && (!journal->is_on || journal->current != NULL))
        check_note_durable(machine, &held);
    return is_saved;
}

void operator_back_up(struct machine *machine)
{
    struct backup *backup = &machine->sim->backup;
    struct ledger before = ledger_of(machine->process->store);
    if (!operator_save(machine))
        return;
    struct ledger after = ledger_of(machine->process->store);
    if (memcmp(&before, &after, sizeof before) != 0)
        return;
    backup->writes = after;
    backup->file.len = 0;
    backup->step_count = machine->sim->step_count;
    backup->source = machine;
    buffer_append(&backup->file, sim_disk_get(&machine->disk, SIM_SNAPSHOT));
}

void operator_restore(struct machine *machine)
{
    const struct backup *backup = &machine->sim->backup;
    struct ledger undone = ledger_of(machine->process->store);
    ledger_remove(&undone, &backup->writes);
    /* A backup without a write is no data, and the node recovers as after the loss of its disk. */
    if (operator_stop(machine) && !ledger_has_all(&(struct ledger){0}, &backup->writes)) {
        sim_disk_put(&machine->disk, SIM_SNAPSHOT, buffer_slice(&backup->file));
        sim_disk_put(&machine->disk, SIM_LOG, (struct slice){0});
        machine->owed = (struct owed_writes){backup->writes, undone};
        machine->is_restored = true;
        if (backup->source != machine || backup->step_count != machine->sim->step_count) {
            machine->files_predate_a_step = true;
            check_excuse_lifetimes(machine->sim, true);
        }
    }
    operator_start(machine);
}

void operator_start_without_log(struct machine *machine)
{
    machine->lacks_its_flags = true;
    operator_start(machine);
    sim_run_for(machine->sim, 600);
    machine_shut_down(machine);
    machine_crash(machine);
    machine->lacks_its_flags = false;
}
