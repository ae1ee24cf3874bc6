/* The promises, judged with what only a simulation knows: true time, and every node at once. */
#include "node/store/keyspace/walk.h"
#include "node/tests/sim/sim.h"
#include "node/types/stream/storage/edit.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

void sim_violate(struct sim *sim, const char *format, ...)
{
    if (sim->violation[0] != '\0')
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sim->violation, sizeof(sim->violation), format, arguments);
    va_end(arguments);
    EACH_MACHINE (sim, machine)
        machine_note(machine, "the promise was broken");
}

void digest_add(void *digest, const struct change *change)
{
    uint64_t numbers[] = {change->kind, change->database, (uint64_t)change->number, change->detail};
    uint64_t hash = XXH3_64bits(numbers, sizeof(numbers));
    hash = XXH3_64bits_withSeed(change->key.data, change->key.len, hash);
    /* A read that finds nothing moves a consumer's seen-time on the primary alone. */
    if (change->kind != CHANGE_EDIT || change->detail != STREAM_CONSUMER)
        hash = XXH3_64bits_withSeed(change->member.data, change->member.len, hash);
    *(uint64_t *)digest += XXH3_64bits_withSeed(change->value.data, change->value.len, hash);
}

uint64_t digest_of_store(struct store *store)
{
    uint64_t digest = 0;
    struct walk *walk = walk_start(store);
    while (walk_step(walk, (size_t)1 << 40, digest_add, &digest) == WALK_MORE)
        continue;
    walk_destroy(walk);
    return digest;
}

int64_t stored_number(struct machine *machine, unsigned database, const char *const *words)
{
    struct engine *engine = machine->process->engine;
    struct slice argv[4] = {slice_of(words[0])};
    struct reply reply = {0};
    struct call call = {
        .argv = argv,
        .reply = &reply,
        .store = engine->store,
        .database = database,
        .no_touch = true,
        .command = command_find(&engine->commands, argv[0]),
        .host = &engine->call_host,
        .engine = engine,
    };
    for (; words[call.argc] != NULL; call.argc++)
        argv[call.argc] = slice_of(words[call.argc]);
    call.command->row->run(&call);
    const char *line_end = memchr(reply.bytes.data, '\n', reply.bytes.len);
    int64_t number = reply.bytes.data[1] == '-' ? 0 : strtoll(line_end + 1, NULL, 10);
    buffer_free(&reply.bytes);
    return number;
}

static const struct milestone *find_milestone(const struct sim *sim, struct position position)
{
    const struct milestone *milestones = BUFFER_ITEMS(&sim->milestones, struct milestone);
    for (size_t i = BUFFER_COUNT(&sim->milestones, struct milestone); i-- > 0;) {
        if (position_equal(milestones[i].position, position))
            return &milestones[i];
    }
    return NULL;
}

/* A node's data is exactly what a primary had at its position, between two
 * commands. So a replica deletes nothing, reads no clock and shows no half of a transaction. */
void check_note_state(struct machine *machine)
{
    struct sim *sim = machine->sim;
    struct process *process = machine->process;
    const struct replication *replication = replication_on(machine);
    struct position position = replication_position(replication);
    bool moved = !position_equal(position, process->checked_position);
    if (!replication->whole || sim->models_redis ||
        (!moved && process->store->change_count == process->checked_change_count))
        return;
    process->checked_position = position;
    process->checked_change_count = process->store->change_count;
    uint64_t digest = digest_of_store(process->store);
    const struct milestone *known = find_milestone(sim, position);
    if (known == NULL && replication_leads(replication))
        *BUFFER_PUSH(&sim->milestones, struct milestone) =
            (struct milestone){position, digest, replication->clock.epoch, sim->now_us};
    else if (known == NULL || known->digest != digest)
        sim_violate(sim, "node %d holds data that no primary had at offset %" PRIu64,
                    machine->index, position.offset);
}

/* The primary whose clock the node goes by, as far as it can know. */
static const struct replication *source_of(const struct machine *follower)
{
    EACH_MACHINE (follower->sim, machine) {
        const struct replication *other = machine->process != NULL ? replication_on(machine) : NULL;
        if (other != NULL && other->clock.leading &&
            other->clock.epoch == replication_on(follower)->clock.epoch)
            return other;
    }
    return NULL;
}

/* No expired key is served. A lease's value is the deadline that the primary gave it. */
static void check_hiding(struct machine *machine, const struct replication *source)
{
    int key = (int)sim_below(machine->sim, LEASE_KEYS);
    const char *reply = machine_call(machine, READER, "GET lease%d", key);
    const char *value = reply[0] == '$' && reply[1] != '-' ? strchr(reply, '\n') + 1 : NULL;
    int64_t overdue_ms =
        value != NULL ? source->clock.now_us / US_PER_MS - strtoll(value, NULL, 10) : 0;
    if (overdue_ms > 0)
        sim_violate(machine->sim, "node %d served an expired key, %" PRId64 " ms past its deadline",
                    machine->index, overdue_ms);
    int64_t lag_us = clock_lag_us(&replication_on(machine)->clock);
    int64_t bound_us = replication_on(machine)->settings.max_lag_us;
    if (reply[0] == '$' && bound_us > 0 && (lag_us == LAG_UNKNOWN || lag_us > bound_us))
        sim_violate(machine->sim, "node %d served a read beyond replica-max-lag-ms",
                    machine->index);
}

/* No write that the replica lacks is older than the lag that it admits. */
static void check_staleness(const struct machine *machine, const struct replication *source)
{
    struct sim *sim = machine->sim;
    const struct replication *replication = replication_on(machine);
    int64_t lag_us = clock_lag_us(&replication->clock);
    if (!replication->whole || lag_us == LAG_UNKNOWN)
        return;
    const struct milestone *milestones = BUFFER_ITEMS(&sim->milestones, struct milestone);
    for (size_t i = BUFFER_COUNT(&sim->milestones, struct milestone); i-- > 0;) {
        const struct milestone *write = &milestones[i];
        if (write->position.term_id != history_last(&source->history).id ||
            write->position.offset == 0)
            continue;
        if (history_judge(&replication->history, write->position) == HISTORY_HOLDS &&
            write->position.offset <= replication->log.end)
            return;
        /* The lag is measured on a clock that drifts. */
        if (sim->now_us - write->at_us > clock_with_drift(lag_us) + 1)
            sim_violate(
                sim, "node %d admits a lag of %" PRId64 " us but lacks a write %" PRId64 " us old",
                machine->index, lag_us, sim->now_us - write->at_us);
    }
}

/* Time does not run backwards, and a primary's jumps only with its wall clock. */
static void check_clock(struct machine *machine)
{
    struct process *process = machine->process;
    const struct cluster_clock *last = &process->last_clock;
    const struct cluster_clock *clock = &replication_on(machine)->clock;
    int64_t moved_us = clock->now_us - last->now_us;
    int64_t elapsed_us = clock->read.monotonic_us - last->read.monotonic_us;
    int64_t slack_us = elapsed_us / 500 + 2;
    bool has_other_data =
        !history_is_related(&process->last_history, &replication_on(machine)->history);
    /* A jump back does not show in full if a step forward came since the last check. */
    bool hides_a_jump =
        last->leading && machine->sim->now_us - machine->stepped_at_us <= elapsed_us;
    bool joined_other_clock = clock->epoch != last->epoch &&
                              (!clock->leading || process->was_pulling) &&
                              (!last->shared || has_other_data || hides_a_jump ||
                               moved_us - elapsed_us < -4 * US_PER_SECOND);
    if (moved_us < 0 && !joined_other_clock)
        sim_violate(machine->sim, "time on node %d ran back by %" PRId64 " us", machine->index,
                    -moved_us);
    if (clock->leading && last->leading && !machine->stepped && !process->was_pulling &&
        clock->epoch == last->epoch && llabs(moved_us - elapsed_us) > slack_us)
        sim_violate(machine->sim, "time on primary %d jumped by %" PRId64 " us", machine->index,
                    moved_us - elapsed_us);
    process->last_clock = *clock;
    process->last_history = replication_on(machine)->history;
    process->was_pulling = replication_on(machine)->recovery.waiting;
    machine->stepped = false;
}

void check_promises(struct sim *sim)
{
    EACH_MACHINE (sim, machine) {
        /* A pause does not count against the time for loading a copy. */
        if (machine->process != NULL && machine->is_paused)
            machine->process->whole_at_us = sim->now_us;
        if (!machine_is_running(machine))
            continue;
        check_note_state(machine);
        if (!sim->models_redis) {
            check_clock(machine);
            check_data(machine);
            check_lifetimes(machine);
        }
        for (int role = FRESH_READER; role < CLIENT_ROLES && machine->reads_fresh; role++)
            check_send_fresh_reads(machine, &machine->process->clients[role]);
        const struct replication *source = source_of(machine);
        if (source == NULL || !replication_on(machine)->replica)
            continue;
        if (machine->process->config.replica_reads == REPLICA_READS_BOUNDED)
            check_hiding(machine, source);
        check_staleness(machine, source);
    }
}

static bool has_converged(const struct machine *machine, const struct replication *primary)
{
    const struct replication *replication = replication_on(machine);
    if (replication == primary)
        return replication_leads(primary) && !replication_delays_writes(primary) &&
               replication_count_acked(primary, primary->log.end) ==
                   replication_count_replicas(primary);
    int64_t lag_us = clock_lag_us(&replication->clock);
    return replication_upstream_is(replication, LINK_FOLLOWING) &&
           position_equal(replication_position(replication), replication_position(primary)) &&
           replication->clock.epoch == primary->clock.epoch && lag_us != LAG_UNKNOWN &&
           lag_us < 200 * US_PER_MS &&
           replication->clock.now_us - primary->clock.now_us < 100 * US_PER_MS;
}

void sim_converge(struct sim *sim)
{
    const struct replication *primary = replication_on(&sim->machines[sim->primary]);
    int64_t start_us = sim->now_us;
    while (sim->violation[0] == '\0') {
        const struct machine *behind = NULL;
        EACH_MACHINE (sim, machine) {
            if (machine->process != NULL && !has_converged(machine, primary))
                behind = machine;
        }
        if (behind == NULL) {
            check_forwarded_writes_ran_once(&sim->machines[sim->primary]);
            return;
        }
        if (sim->now_us - start_us > 30 * US_PER_SECOND)
            sim_violate(sim, "node %d did not converge", behind->index);
        sim_step(sim, sim->now_us - start_us < 20 * US_PER_MS ? 2 * US_PER_MS : 15 * US_PER_MS);
    }
}
