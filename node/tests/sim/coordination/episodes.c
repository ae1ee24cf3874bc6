/* What happens to a shard in a random run, and what it must do about it in what time. */
#include "node/tests/sim/coordination/episodes.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    FAILOVER_SLACK_MS = 150,
    /* Each message takes a step of the simulation, which is far longer than on a network. */
    STEPS_SLACK_MS = 80,
    BUSY_MAX_MS = 30000,
    EPISODES_PER_SEED = 3,
};

struct machine *any_replica(struct shard *shard)
{
    struct sim *sim = shard->sim;
    int distance = 1 + (int)sim_below(sim, sim->machine_count - 1);
    return &sim->machines[(shard_primary(shard)->index + distance) % sim->machine_count];
}

void run_timeouts(struct shard *shard, int64_t count)
{
    shard_run_for(shard, count * shard->failover_after_ms);
}

/* Of a write that was sent after the fault, to a node that it has not struck. */
static bool has_new_write(struct shard *shard)
{
    EACH_MACHINE (shard->sim, machine) {
        if (machine != shard->victim &&
            shard->nodes[machine->index].acknowledged_at_us > shard->struck_at_us + 50 * US_PER_MS)
            return true;
    }
    return false;
}

void expect_service(struct shard *shard, const struct machine *victim, int64_t timeouts,
                    const char *after)
{
    int64_t limit_ms = timeouts * shard->failover_after_ms + FAILOVER_SLACK_MS + STEPS_SLACK_MS;
    shard->victim = victim;
    shard->struck_at_us = shard->sim->now_us;
    if (shard->sim->machine_count - (victim != NULL) > shard->min_replicas &&
        !shard_run_until(shard, has_new_write, limit_ms))
        sim_violate(shard->sim, "no write is acknowledged within %" PRId64 " ms after %s", limit_ms,
                    after);
}

uint64_t quieten(struct shard *shard)
{
    etcd_put(&shard->etcd, RECORD_KEY, etcd_get(&shard->etcd, RECORD_KEY)->value);
    shard_run_for(shard, shard->failover_after_ms);
    shard_heal(shard);
    return shard->record_write_count;
}

static void expect_no_change(struct shard *shard, uint64_t record_write_count, const char *after)
{
    if (shard->record_write_count != record_write_count)
        sim_violate(shard->sim, "the record has changed after %s", after);
}

static void chaos(struct shard *shard)
{
    for (int64_t left = 3 + sim_below(shard->sim, 20); left > 0; left--) {
        fault_at_random(shard);
        shard_run_for(shard, sim_below(shard->sim, 2 * shard->failover_after_ms) >>
                                 sim_below(shard->sim, 4));
    }
}

/* The in-sync set changes over and over, through a coordinator that can hardly be relied on. */
static void late_transactions(struct shard *shard)
{
    struct sim *sim = shard->sim;
    for (int left = 4; left > 0; left--) {
        struct machine *machine = any_replica(shard);
        struct machine *primary = shard_primary(shard);
        etcd_set_routes(&shard->etcd,
                        (struct etcd_route){.watch_lag_us = sim_below(sim, US_PER_SECOND),
                                            .flaky_percent = (int)sim_below(sim, 90)});
        if (sim_below(sim, 4) == 0 && machine_is_running(primary))
            machine_call(primary, OPERATOR, "FAILOVER");
        else
            fault_isolate(shard, sim_below(sim, 2) == 0 ? machine : primary);
        shard_run_for(shard, sim_below(sim, 3 * shard->failover_after_ms));
        network_heal(sim);
        sim->routes[primary->index][machine->index].delay_us =
            sim_below(sim, 2) * sim_below(sim, shard->failover_after_ms * US_PER_MS);
        shard_run_for(shard, sim_below(sim, shard->failover_after_ms));
    }
}

static void unanswered_bid(struct shard *shard)
{
    etcd_set_routes(&shard->etcd, (struct etcd_route){.flaky_percent = 50});
    fault_kill(shard, shard_primary(shard));
    run_timeouts(shard, 5);
}

static uint64_t full_sync_count(const struct machine *machine)
{
    return replication_on(machine)->stats.full_syncs;
}

static void lost_primary(struct shard *shard)
{
    quieten(shard);
    struct machine *primary = shard_primary(shard);
    int64_t kind = sim_below(shard->sim, 3);
    if (kind == 0) {
        fault_kill(shard, primary);
    } else if (kind == 1) {
        fault_pause(shard, primary);
    } else {
        fault_isolate(shard, primary);
        shard->etcd.sessions[primary->index].route.is_cut = true;
    }
    expect_service(shard, primary, 1, "the loss of the primary");
}

/* One replica misses the last writes, so the other would need a full sync from it. */
static void uneven_replicas(struct shard *shard)
{
    quieten(shard);
    struct sim *sim = shard->sim;
    struct machine *primary = shard_primary(shard);
    uint64_t counts[MACHINES_MAX] = {0};
    EACH_MACHINE (sim, machine)
        counts[machine->index] = full_sync_count(machine);
    sim->routes[primary->index][any_replica(shard)->index].stalled = true;
    machine_call(primary, OPERATOR, "SET last write");
    shard_run_for(shard, 1);
    fault_kill(shard, primary);
    run_timeouts(shard, 2);
    struct machine *successor = shard_primary(shard);
    if (successor != primary && !shard->has_odd_settings &&
        full_sync_count(successor) != counts[successor->index])
        sim_violate(sim, "node %d took over from one that was further ahead", successor->index);
}

/* It can neither serve nor say so to the coordinator, but its heartbeats still arrive. */
static void deaf_primary(struct shard *shard)
{
    quieten(shard);
    struct machine *primary = shard_primary(shard);
    EACH_MACHINE (shard->sim, machine)
        shard->sim->routes[machine->index][primary->index].stalled = true;
    shard->etcd.sessions[primary->index].route.is_cut = true;
    expect_service(shard, primary, 3, "the primary went deaf");
}

/* Its acknowledgements still arrive, and say nothing new. */
static void deaf_replica(struct shard *shard)
{
    quieten(shard);
    struct machine *primary = shard_primary(shard);
    struct machine *replica = any_replica(shard);
    shard->sim->routes[primary->index][replica->index].stalled = true;
    shard->etcd.sessions[replica->index].route.is_cut = true;
    expect_service(shard, replica, 1, "a replica went deaf");
}

static void make_busy(struct shard *shard, struct machine *machine)
{
    machine_note(machine, "it is busy");
    machine->is_paused = shard->nodes[machine->index].is_busy = true;
}

static void long_command(struct shard *shard)
{
    uint64_t count = quieten(shard);
    struct machine *primary = shard_primary(shard);
    make_busy(shard, primary);
    run_timeouts(shard, 3);
    fault_resume(shard, primary);
    run_timeouts(shard, 1);
    expect_no_change(shard, count, "a long command");
}

static void endless_command(struct shard *shard)
{
    quieten(shard);
    struct machine *primary = shard_primary(shard);
    make_busy(shard, primary);
    for (int64_t ms = 0; ms < BUSY_MAX_MS; ms += 40)
        sim_step(shard->sim, 40 * US_PER_MS);
    if (shard_primary(shard) == primary)
        expect_service(shard, primary, 1, "the longest that a command may take");
}

/* As when the machine that they share is suspended. */
static void common_stall(struct shard *shard)
{
    uint64_t count = quieten(shard);
    sim_step(shard->sim, 2 * shard->failover_after_ms * US_PER_MS);
    run_timeouts(shard, 1);
    expect_no_change(shard, count, "a stall of all nodes");
}

static void absent_coordinator(struct shard *shard)
{
    quieten(shard);
    etcd_set_routes(&shard->etcd, (struct etcd_route){.is_cut = true,
                                                      .hides_its_fault = sim_below(shard->sim, 2)});
    run_timeouts(shard, 2);
    expect_service(shard, NULL, 0, "the loss of the coordinator");
    fault_isolate(shard, shard_primary(shard));
    run_timeouts(shard, 2);
    network_heal(shard->sim);
    expect_service(shard, NULL, 1, "a partition that ended while the coordinator was away");
}

static void lone_primary(struct shard *shard)
{
    quieten(shard);
    struct machine *primary = shard_primary(shard);
    int64_t copied = counter_on(primary);
    EACH_MACHINE (shard->sim, machine) {
        if (machine != primary)
            fault_kill(shard, machine);
    }
    run_timeouts(shard, 2);
    if (shard->min_replicas > 0 && shard->acknowledged > copied)
        sim_violate(shard->sim, "a write was acknowledged below min-replicas-to-write");
}

static void rolling_restart(struct shard *shard)
{
    EACH_MACHINE (shard->sim, machine) {
        quieten(shard);
        fault_stop(shard, machine);
        expect_service(shard, machine, 0, "a node was stopped");
    }
}

static void total_restart(struct shard *shard)
{
    struct sim *sim = shard->sim;
    EACH_MACHINE (sim, machine) {
        if (machine->process != NULL && sim_below(sim, 2) == 0)
            machine_call(machine, OPERATOR, "BGSAVE");
        shard_run_for(shard, sim_below(sim, 200));
    }
    for (int left = 2 * sim->machine_count; left > 0; left--) {
        fault_kill(shard, &sim->machines[sim_below(sim, sim->machine_count)]);
        shard_run_for(shard, sim_below(sim, 2) * sim_below(sim, 2 * shard->failover_after_ms));
    }
    EACH_MACHINE (sim, machine)
        fault_kill(shard, machine);
    int first = (int)sim_below(sim, sim->machine_count);
    for (int i = 0; i < sim->machine_count; i++) {
        shard_run_for(shard, 1 + sim_below(sim, 3 * shard->failover_after_ms));
        machine_start(&sim->machines[(first + i) % sim->machine_count], NULL);
    }
}

static const struct episode EPISODES[] = {
    {"chaos", chaos},
    {"late transactions", late_transactions},
    {"unanswered bid", unanswered_bid},
    {"lost primary", lost_primary},
    {"uneven replicas", uneven_replicas},
    {"deaf primary", deaf_primary},
    {"deaf replica", deaf_replica},
    {"long command", long_command},
    {"endless command", endless_command},
    {"common stall", common_stall},
    {"absent coordinator", absent_coordinator},
    {"lone primary", lone_primary},
    {"rolling restart", rolling_restart},
    {"total restart", total_restart},
    {"lost record", lost_record},
    {"record restored in an absence", record_restored_in_absence},
    {"record wiped in a restart", record_wiped_in_restart},
    {"restored backup", restored_backup},
};

static const struct episode *choose_episode(struct sim *sim, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(EPISODES) && name != NULL; i++) {
        if (strcmp(EPISODES[i].name, name) == 0)
            return &EPISODES[i];
    }
    /* Half are of the first two kinds. */
    return &EPISODES[sim_below(sim, sim_below(sim, 2) == 0 ? 2 : COUNT_OF(EPISODES))];
}

static void vary_settings(struct shard *shard)
{
    struct sim *sim = shard->sim;
    shard->has_odd_settings = true;
    EACH_MACHINE (sim, machine)
        snprintf(machine->directives, sizeof machine->directives,
                 COORDINATED "\nfailover-after-ms %" PRId64 "\nreplica-priority %" PRId64,
                 shard->failover_after_ms - sim_below(sim, shard->failover_after_ms / 2),
                 1 + sim_below(sim, 3));
}

struct shard *shard_run_seed(uint64_t seed, const char *episode_name)
{
    static const char *const FILES[] = {"save \"\"", "save 3600 1", "save \"\"\nappendonly yes"};
    static const char *const DIRECTIVES[] = {"", "replica-wait-ms 700\nrepl-backlog-size 16kb",
                                             "min-replicas-to-write 1", "", "replica-wait-ms 700"};
    struct shard *shard = shard_create(seed, 2 + (int)(seed % 3), seed % 7 == 0 ? 1000 : 200,
                                       DIRECTIVES[seed % COUNT_OF(DIRECTIVES)]);
    struct sim *sim = shard->sim;
    shard->min_replicas = strstr(sim->directives, "min-replicas") != NULL;
    const char *files = FILES[sim_below(sim, COUNT_OF(FILES))];
    EACH_MACHINE (sim, machine) {
        machine->files = files;
        machine->skew_us = sim_below(sim, 10 * US_PER_SECOND) * (seed % 2 == 0);
    }
    if (sim_below(sim, 4) == 0)
        shard_adopt(shard);
    else if (sim_below(sim, 3) == 0)
        vary_settings(shard);
    shard->has_clients = true;
    shard_heal(shard);
    for (int i = 0; i < EPISODES_PER_SEED && sim->violation[0] == '\0'; i++) {
        const struct episode *episode = choose_episode(sim, episode_name);
        EACH_MACHINE (sim, machine)
            machine_note(machine, "episode: %s", episode->name);
        episode->run(shard);
        shard_heal(shard);
    }
    return shard;
}
