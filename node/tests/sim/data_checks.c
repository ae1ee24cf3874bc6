/* Promise 9: which client writes a node must have, must not have, and may drop. */
#include "node/persist/rdb/rdb_load.h"
#include "node/tests/sim/sim.h"

#define REPLACEMENT_US (3 * US_PER_SECOND)

static struct ledger ledger_of_file(struct machine *machine, const char *path)
{
    struct store *store = store_create(machine->process->config.databases, 1);
    struct store *staging = store_create_staging(store);
    struct buffer error = {0};
    struct disk *disk = &machine->disk.disk;
    struct snapshot_head head = snapshot_peek(disk, path);
    struct rdb_load load;
    enum load_status status =
        rdb_load_open(&load, disk, path, &head.state, staging, &error) ? LOAD_MORE : LOAD_FAILED;
    while (status == LOAD_MORE)
        status = rdb_load_step(&load, &error);
    struct ledger ledger = status == LOAD_DONE ? ledger_of(staging) : (struct ledger){0};
    rdb_load_close(&load);
    buffer_free(&error);
    store_destroy(staging);
    store_destroy(store);
    return ledger;
}

static void check_dropped_writes(struct machine *machine, const struct ledger *held)
{
    struct process *process = machine->process;
    struct ledger kept = *held;
    const char *path;
    for (size_t i = 0; !ledger_has_all(&kept, &process->held) &&
                       (path = sim_disk_find(&machine->disk, "/set-aside-", i)) != NULL;
         i++) {
        struct ledger aside = ledger_of_file(machine, path);
        ledger_add(&kept, &aside);
    }
    int write = ledger_first_missing(&process->held, &kept);
    if (write >= 0 && machine_keeps_files(machine))
        sim_violate(machine->sim, "node %d dropped write %d without setting it aside",
                    machine->index, write);
    process->held = *held;
}

/* Loading a copy that is all there needs nothing from any other machine, and so ends soon. */
static void check_replacement(struct machine *machine)
{
    struct process *process = machine->process;
    int64_t now_us = machine->sim->now_us;
    if (replication_on(machine)->whole || ledger_has_all(&(struct ledger){0}, &process->held))
        process->whole_at_us = now_us;
    else if (now_us - process->whole_at_us > REPLACEMENT_US)
        sim_violate(machine->sim, "node %d gave its data up before it had a whole copy",
                    machine->index);
}

static void check_primary(struct machine *machine, const struct ledger *held)
{
    const struct owed_writes *owed = &machine->owed;
    int write = ledger_first_missing(&owed->durable, held);
    if (write >= 0)
        sim_violate(machine->sim, "primary %d lost write %d, which was durable there",
                    machine->index, write);
    write = ledger_first_missing(&machine->process->recoverable, held);
    if (write >= 0)
        sim_violate(machine->sim, "primary %d did not recover write %d from its last replicas",
                    machine->index, write);
    machine->process->recoverable = (struct ledger){0};
    struct ledger still_undone = owed->undone;
    ledger_remove(&still_undone, held);
    write = ledger_first_missing(&owed->undone, &still_undone);
    if (write >= 0)
        sim_violate(machine->sim, "primary %d has write %d again, which a restore had undone",
                    machine->index, write);
}

/* Whose life the node's data is from. */
static void note_followed(const struct machine *machine)
{
    const struct replication *replication = replication_on(machine);
    const struct lineage *lineage = &replication->upstream.lineage;
    if (replication->replica && replication_upstream_is(replication, LINK_FOLLOWING) &&
        !replication->recovery.pulling)
        machine->process->followed_id = lineage->count == 1 ? lineage->ids[0] : 0;
    else if (!replication->replica)
        machine->process->followed_id = 0;
}

void check_data(struct machine *machine)
{
    note_followed(machine);
    check_replacement(machine);
    if (replication_on(machine)->replica) {
        machine->owed = (struct owed_writes){0};
        machine->process->unanswered = (struct ledger){0};
    }
    if (!replication_on(machine)->whole)
        return;
    struct ledger held = ledger_of(machine->process->store);
    if (machine_serves_as_primary(machine) && !machine->lacks_its_flags)
        check_primary(machine, &held);
    check_dropped_writes(machine, &held);
}

void check_note_durable(struct machine *machine, const struct ledger *writes)
{
    if (!replication_on(machine)->replica && !machine->lacks_its_flags)
        ledger_add(&machine->owed.durable, writes);
}

/* A connection that was just being opened when the power went has to wait for TCP. */
static bool is_greeting(const struct machine *machine)
{
    const struct upstream *upstream = &replication_on(machine)->upstream;
    return (upstream->stream != NULL && upstream->stream->state != LINK_DIALING &&
            !link_carries_stream(upstream->stream)) ||
           (upstream->probe != NULL && upstream->probe->state == LINK_GREETING);
}

/* A replica that wakes up takes its link for alive at first, and a primary that has lost its state
 * file does not know that it should wait for it. */
static bool misses_short_wait(const struct machine *machine, const struct machine *primary)
{
    return replication_on(primary)->recovery.expected.len == 0 && machine->resumed_at_us != 0 &&
           primary->sim->now_us - machine->resumed_at_us < US_PER_SECOND;
}

bool check_expect_recovery(struct machine *primary)
{
    struct ledger loaded = ledger_of(primary->process->store);
    struct ledger best = loaded;
    bool has_follower = false;
    EACH_MACHINE (primary->sim, machine) {
        if (machine_is_running(machine))
            note_followed(machine); /* it may have been detached since the last step */
        if (!machine_is_running(machine) || machine->process->followed_id != primary->last_id ||
            primary->last_id == 0 || machine->follows != primary || !replication_on(machine)->whole)
            continue;
        if (is_greeting(machine) || misses_short_wait(machine, primary))
            return false;
        struct ledger held = ledger_of(machine->process->store);
        if (ledger_has_all(&held, &best))
            best = held;
        else if (!ledger_has_all(&best, &held))
            return false;
        has_follower = true;
    }
    if (!primary->is_restored)
        primary->process->recoverable = best;
    return has_follower;
}
