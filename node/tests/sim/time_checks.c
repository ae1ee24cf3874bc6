/* Promise 6: lifetimes go by true time, and dates by the primary's wall clock. */
#include "node/store/keyspace/key.h"
#include "node/tests/sim/sim.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    /* A gap up to this is slewed away, and so no step. */
    SLEWED_MS = 50,
    /* Several such gaps, and the drift between machines. */
    LATE_MS = 500,
};

static void check_lifetime(struct machine *machine, int key)
{
    struct sim *sim = machine->sim;
    struct store *store = machine->process->store;
    char name[] = {'t', (char)('0' + key)};
    const struct entry *entry =
        key_find_stored(store, LEDGER_DATABASE, (struct slice){name, sizeof name}).entry;
    if (entry == NULL)
        return;
    char text[8] = {0};
    slice_copy_to(text, entry_value(entry));
    int64_t *set_at_us = &sim->written_at_us[strtol(text, NULL, 10)];
    if (*set_at_us == 0)
        *set_at_us = sim->now_us;
    int64_t true_ttl_ms = TIMED_KEY_TTL_MS - (sim->now_us - *set_at_us) / US_PER_MS;
    int64_t gained_ms = entry_deadline(entry) - store->now_ms - true_ttl_ms;
    if (gained_ms > LATE_MS && *set_at_us > sim->may_outlive_until_us)
        sim_violate(sim, "a key on primary %d outlives its TTL by %" PRId64 " ms", machine->index,
                    gained_ms);
    /* A promoted replica's time is late by up to a round trip, which a stall makes long. */
    if (-gained_ms > sim->now_us / US_PER_MS && *set_at_us > sim->may_die_early_until_us)
        sim_violate(sim, "a key on primary %d dies %" PRId64 " ms before its TTL", machine->index,
                    -gained_ms);
}

void check_lifetimes(struct machine *machine)
{
    const struct persistence *persistence = &machine->process->engine->persistence;
    if (machine_keeps_files(machine) && !machine->disk.is_full &&
        sim_disk_is_idle(&machine->disk) && !saver_is_busy(&persistence->snapshots.saver) &&
        machine->sim->now_us - machine->stepped_at_us > 2 * US_PER_SECOND)
        machine->files_predate_a_step = false;
    for (int key = 0; key < TIMED_KEYS && machine_serves_as_primary(machine); key++)
        check_lifetime(machine, key);
}

void check_date(struct machine *machine, int64_t date_ms)
{
    const char *replies = machine_call(
        machine, READER, "SELECT %d;PEXPIRETIME date;PTTL date;SELECT 0", LEDGER_DATABASE);
    const char *stored = strchr(replies, ':');
    int64_t stored_ms = strtoll(stored + 1, NULL, 10);
    int64_t ttl_ms = strtoll(strchr(stored + 1, ':') + 1, NULL, 10);
    int64_t left_ms = date_ms - machine_wall_ms(machine);
    if (stored_ms != date_ms || llabs(ttl_ms - left_ms) > SLEWED_MS + 1)
        sim_violate(machine->sim,
                    "a date %" PRId64 " ms from now is not kept on primary %d: its TTL is %" PRId64,
                    left_ms, machine->index, ttl_ms);
}

void check_excuse_lifetimes(struct sim *sim, bool may_outlive)
{
    sim->may_die_early_until_us = NEVER;
    if (may_outlive)
        sim->may_outlive_until_us = NEVER;
}

void check_note_one_clock(struct sim *sim)
{
    if (sim->may_die_early_until_us == NEVER)
        sim->may_die_early_until_us = sim->now_us;
    if (sim->may_outlive_until_us == NEVER)
        sim->may_outlive_until_us = sim->now_us;
}
