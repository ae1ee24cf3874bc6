/* Each forwarded write adds one to a field of its own, so the data shows how often it has run. */
#include "node/tests/sim/sim.h"

#include <stdio.h>

enum {
    NO_WRITE = -1
};

static void await_line(struct process *process, int write)
{
    *BUFFER_PUSH(&process->awaited_writes, int) = write;
}

static void send_write(struct machine *machine)
{
    struct sim *sim = machine->sim;
    struct process *process = machine->process;
    struct buffer *pending = &process->clients[FORWARDER].pending;
    int write = (int)sim->forwarded_fates.len;
    buffer_append_byte(&sim->forwarded_fates, FATE_UNKNOWN);
    bool in_transaction = sim_below(sim, 4) == 0;
    buffer_printf(pending,
                  in_transaction ? "MULTI;HINCRBY forwarded %d 1;EXEC;" : "HINCRBY forwarded %d 1;",
                  write);
    for (int i = 0; in_transaction && i < 2; i++)
        await_line(process, NO_WRITE);
    await_line(process, write);
}

void check_send_forwarded_writes(struct machine *machine)
{
    struct process *process = machine->process;
    struct buffer *pending = &process->clients[FORWARDER].pending;
    if (process->awaited_writes.len > 0)
        return;
    buffer_printf(pending, "SELECT %d;", LEDGER_DATABASE);
    await_line(process, NO_WRITE);
    for (int64_t left = sim_below(machine->sim, 4); left >= 0; left--)
        send_write(machine);
    if (sim_below(machine->sim, 4) == 0) {
        buffer_printf(pending, "BLPOP nothing 0.05;");
        await_line(process, NO_WRITE);
    }
}

static int64_t times_run(struct machine *machine, int write)
{
    char field[16];
    snprintf(field, sizeof field, "%d", write);
    return stored_number(machine, LEDGER_DATABASE,
                         (const char *[]){"HGET", "forwarded", field, NULL});
}

static bool starts_with(const char *line, const char *start)
{
    return strncmp(line, start, strlen(start)) == 0;
}

static void check_reply(struct machine *machine, int write, const char *line)
{
    struct sim *sim = machine->sim;
    if (line[0] == '-') {
        if (starts_with(line, "-MASTERDOWN") || starts_with(line, "-EXECABORT"))
            sim->forwarded_fates.data[write] = FATE_NOT_RUN;
        return;
    }
    sim->forwarded_fates.data[write] = FATE_DONE;
    sim->forwarded_count += replication_on(machine)->replica;
    if (!starts_with(line, ":1\r") || times_run(machine, write) != 1)
        sim_violate(sim, "node %d answered write %d with %.2s, and has it %d times", machine->index,
                    write, line, (int)times_run(machine, write));
}

void check_forwarded_replies(struct machine *machine)
{
    struct buffer *received = &machine->process->clients[FORWARDER].received;
    struct buffer *awaited = &machine->process->awaited_writes;
    *buffer_reserve(received, 1) = '\0';
    for (const char *line = received->data; *line != '\0'; line = strchr(line, '\n') + 1) {
        if (starts_with(line, "(closed)")) {
            awaited->len = 0;
            break;
        }
        if (starts_with(line, "*1\r"))
            continue;
        if (awaited->len == 0) {
            sim_violate(machine->sim, "node %d gave a reply too many: %s", machine->index, line);
            break;
        }
        if (BUFFER_ITEMS(awaited, int)[0] != NO_WRITE)
            check_reply(machine, BUFFER_ITEMS(awaited, int)[0], line);
        buffer_drop_front(awaited, sizeof(int));
    }
    received->len = 0;
}

void check_forwarded_writes_ran_once(struct machine *machine)
{
    const struct buffer *fates = &machine->sim->forwarded_fates;
    for (int write = 0; write < (int)fates->len; write++) {
        int64_t count = times_run(machine, write);
        if (count > (fates->data[write] == FATE_NOT_RUN ? 0 : 1))
            sim_violate(machine->sim, "node %d has forwarded write %d %d times", machine->index,
                        write, (int)count);
    }
}
