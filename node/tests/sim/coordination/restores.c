/* Episodes in which an operator wipes or restores the coordinator, or restores the data. */
#include "node/persist/restore/upload.h"
#include "node/tests/sim/coordination/episodes.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    /* More than the clients can write while the restore waits. */
    RESTORED_LEAD = 20000
};

static bool is_promoted(struct shard *shard)
{
    return !shard->record_is_lost;
}

static void promote(struct shard *shard, struct machine *chosen)
{
    machine_call(chosen, OPERATOR, "LAPSE.PROMOTE");
    if (!shard_run_until(shard, is_promoted, 2 * shard->failover_after_ms))
        sim_violate(shard->sim, "node %d was not promoted", chosen->index);
}

/* The nodes change nothing, even with cause to, until one that has all writes is promoted. */
void lost_record(struct shard *shard)
{
    struct sim *sim = shard->sim;
    int64_t earlier_revision = shard->etcd.revision;
    machine_call(shard_primary(shard), OPERATOR, "FAILOVER");
    shard_run_for(shard, 100);
    quieten(shard);
    int64_t kind = sim_below(sim, 4);
    if (kind < 2)
        etcd_put(&shard->etcd, RECORD_KEY, kind == 0 ? NULL : "{}");
    else
        etcd_restore(&shard->etcd, kind == 2 ? 0 : earlier_revision);
    shard->record_is_lost = true;
    shard_run_for(shard, 100);
    expect_service(shard, NULL, 0, "the loss of the record");
    struct machine *chosen = any_replica(shard);
    fault_pause(shard, shard_primary(shard));
    shard_run_for(shard, 6000 * (sim_below(sim, 4) == 0) + 2 * shard->failover_after_ms);
    promote(shard, chosen);
}

/* The node that was away finds the record just as it left it, and in sync by that. */
void record_restored_in_absence(struct shard *shard)
{
    struct sim *sim = shard->sim;
    quieten(shard);
    int64_t earlier_revision = shard->etcd.revision;
    struct machine *absent = &sim->machines[sim_below(sim, sim->machine_count)];
    absent->is_paused = true;
    fault_isolate(shard, absent);
    run_timeouts(shard, 3);
    etcd_restore(&shard->etcd, earlier_revision);
    shard->record_is_lost = true;
    run_timeouts(shard, 1);
    fault_resume(shard, absent);
    run_timeouts(shard, 4);
    promote(shard, shard_primary(shard));
}

/* A node without data is the first to find the coordinator again. */
void record_wiped_in_restart(struct shard *shard)
{
    struct sim *sim = shard->sim;
    quieten(shard);
    struct machine *survivor = any_replica(shard);
    struct machine *empty = &sim->machines[(survivor->index + 1) % sim->machine_count];
    etcd_set_routes(&shard->etcd, (struct etcd_route){.is_cut = true});
    fault_kill(shard, empty);
    sim_disk_wipe(&empty->disk);
    shard_run_for(shard, 20);
    machine_start(empty, NULL);
    shard_run_for(shard, 500);
    etcd_restore(&shard->etcd, 0);
    shard->record_is_lost = true;
    shard->etcd.sessions[empty->index].route.is_cut = false;
    shard_run_for(shard, sim_below(sim, 1000));
    etcd_set_routes(&shard->etcd, (struct etcd_route){0});
    shard_run_for(shard, 3000);
    promote(shard, survivor);
}

/* The commands of the simulation are text, so the file takes a shorter way. */
static bool load_counter(struct machine *machine, int64_t value)
{
    struct buffer file = {0};
    struct buffer error = {0};
    machine_call(machine, OPERATOR, "LAPSE.RESTORE BEGIN");
    struct upload *upload = machine->process->engine->upload;
    buffer_append(&file, SLICE("REDIS0009\0\7counter\300"));
    buffer_printf(&file, "%" PRId64, value);
    size_t digits_at = sizeof "REDIS0009\0\7counter";
    file.data[digits_at - 1] = (char)(file.len - digits_at);
    buffer_append(&file, SLICE("\377\0\0\0\0\0\0\0\0"));
    bool is_loaded = upload != NULL && upload_add_piece(upload, buffer_slice(&file), &error) &&
                     upload_end_file(upload, &error);
    buffer_free(&file);
    buffer_free(&error);
    return is_loaded;
}

static bool has_operator_reply(struct shard *shard)
{
    return machine_has_answered(shard->victim, OPERATOR);
}

/* The backup has a higher counter, so a restore is judged like any other write. */
void restored_backup(struct shard *shard)
{
    struct sim *sim = shard->sim;
    quieten(shard);
    struct machine *primary = shard_primary(shard);
    int64_t value = shard->may_have_run_count + RESTORED_LEAD;
    if (!load_counter(primary, value)) {
        sim_violate(sim, "node %d does not take a backup", primary->index);
        return;
    }
    shard->may_have_run_count += RESTORED_LEAD + clients_count_calls(shard, WRITER);
    EACH_MACHINE (sim, machine) {
        if (machine != primary)
            sim->routes[primary->index][machine->index].delay_us =
                sim_below(sim, 2) * sim_below(sim, shard->failover_after_ms * US_PER_MS);
    }
    const char *reply = machine_call(primary, OPERATOR, "LAPSE.RESTORE COMMIT");
    shard->victim = primary;
    if (reply[0] == '\0' &&
        shard_run_until(shard, has_operator_reply, sim_below(sim, 4 * shard->failover_after_ms)))
        reply = machine_call(primary, OPERATOR, "%s", "");
    if (reply[0] == '+')
        shard->acknowledged = MAX(shard->acknowledged, value);
    if (sim_below(sim, 2) == 0)
        fault_kill(shard, primary);
    else
        fault_at_random(shard);
    run_timeouts(shard, 2);
}
