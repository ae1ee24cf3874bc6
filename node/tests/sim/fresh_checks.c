/* Promise 11. Clients of each node with fresh reads keep a few in flight, and each reply is held
 * against what the primaries had when its request was sent. */
#include "node/store/keyspace/key.h"
#include "node/tests/sim/sim.h"

#include <stdlib.h>

enum {
    IN_FLIGHT_MAX = 12
};

static const char *const requests[][3] = {
    {"MGET ledger renewed"},
    {"MULTI", "MGET ledger renewed", "EXEC"},
    {"EVAL return(redis.call('MGET','ledger','renewed')) 0"},
};

/* A primary, when a request was sent. */
struct witness {
    uint64_t term_id; /* 0 for a machine that was none */
    struct ledger writes;
    bool had_key;
    int64_t alive_until_ms; /* the key has lived without a gap since then, and will until this */
};

struct sent_request {
    uint64_t own_term_id;
    struct witness witnesses[MACHINES_MAX];
};

static uint64_t term_of(const struct machine *machine)
{
    return history_last(&replication_on(machine)->history).id;
}

static int64_t time_ms_on(const struct machine *machine)
{
    return replication_on(machine)->clock.now_us / US_PER_MS;
}

static int64_t deadline_on(const struct machine *machine)
{
    const struct entry *entry =
        key_find_stored(machine->process->store, LEDGER_DATABASE, SLICE("renewed")).entry;
    return entry != NULL ? entry_deadline(entry) : 0;
}

static struct witness witness_of(const struct machine *machine)
{
    if (machine->process == NULL || replication_on(machine)->replica)
        return (struct witness){0};
    if (!machine_serves_as_primary(machine))
        return (struct witness){.term_id = term_of(machine)};
    return (struct witness){term_of(machine), ledger_of(machine->process->store),
                            deadline_on(machine) >= time_ms_on(machine), deadline_on(machine)};
}

static bool has_kept_key(const struct machine *primary, const struct witness *witness)
{
    return primary->process != NULL && !replication_on(primary)->replica &&
           term_of(primary) == witness->term_id && time_ms_on(primary) <= witness->alive_until_ms;
}

static void send_request(struct machine *machine, struct sim_client *reader, const char *command)
{
    struct sent_request *sent = BUFFER_PUSH(&reader->witnessed, struct sent_request);
    sent->own_term_id = term_of(machine);
    EACH_MACHINE (machine->sim, other)
        sent->witnesses[other->index] = witness_of(other);
    buffer_printf(&reader->pending, "%s;", command);
    reader->client.database = LEDGER_DATABASE;
    reader->client.received_len++;
    reader->received.len = 0;
}

void check_send_fresh_reads(struct machine *machine, struct sim_client *reader)
{
    struct sim *sim = machine->sim;
    struct buffer *in_flight = &reader->witnessed;
    size_t count = BUFFER_COUNT(in_flight, struct sent_request);
    for (size_t i = 0; i < count; i++) {
        EACH_MACHINE (sim, other) {
            struct witness *witness =
                &BUFFER_ITEMS(in_flight, struct sent_request)[i].witnesses[other->index];
            if (has_kept_key(other, witness))
                witness->alive_until_ms = deadline_on(other);
        }
    }
    if (count >= IN_FLIGHT_MAX || !replication_on(machine)->replica || sim_below(sim, 5) > 0)
        return;
    const char *const *commands = requests[sim_below(sim, COUNT_OF(requests))];
    for (size_t i = 0; i < COUNT_OF(requests[0]) && commands[i] != NULL; i++)
        send_request(machine, reader, commands[i]);
}

/* Empty for nil. */
static struct slice take_bulk(const char **at)
{
    char *end;
    long len = strtol(*at + 1, &end, 10);
    *at = len < 0 ? end + 2 : end + 2 + len + 2;
    return (struct slice){end + 2, len < 0 ? 0 : (size_t)len};
}

static void check_values(const struct machine *machine, const struct machine *primary,
                         const struct witness *witness, const char *values)
{
    struct ledger shown = {0};
    slice_copy_to((char *)shown.bits, take_bulk(&values));
    struct slice key = take_bulk(&values);
    int write = ledger_first_missing(&witness->writes, &shown);
    if (write >= 0)
        sim_violate(machine->sim, "a fresh read on node %d missed write %d", machine->index, write);
    if (key.len == 0 && has_kept_key(primary, witness))
        sim_violate(machine->sim, "a fresh read on node %d was a false miss", machine->index);
    if (key.len > 0 && !witness->had_key &&
        ledger_has(&witness->writes, (int)strtol(key.data, NULL, 10)))
        sim_violate(machine->sim, "a fresh read on node %d served an expired key", machine->index);
}

static void check_read(struct machine *machine, const struct sent_request *sent, const char *values)
{
    machine->sim->fresh_read_count++;
    EACH_MACHINE (machine->sim, other) {
        if (sent->witnesses[other->index].term_id == term_of(machine)) {
            check_values(machine, other, &sent->witnesses[other->index], values);
            return;
        }
    }
    /* Otherwise its primary has begun to lead since. */
    if (term_of(machine) == sent->own_term_id)
        sim_violate(machine->sim, "node %d served a fresh read for a primary that had gone",
                    machine->index);
}

void check_fresh_reply(struct machine *machine, struct sim_client *reader, struct slice reply)
{
    struct buffer *in_flight = &reader->witnessed;
    const char *values = memmem(reply.data, reply.len, "*2\r\n$", strlen("*2\r\n$"));
    if (values != NULL && replication_on(machine)->replica)
        check_read(machine, BUFFER_ITEMS(in_flight, struct sent_request),
                   values + strlen("*2\r\n"));
    buffer_drop_front(in_flight, sizeof(struct sent_request));
}
