/* Promises 11 and 12 as clients see them. */
#include "node/tests/sim/coordination/shard.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

static const struct {
    const char *commands;
    int reply_count;
} WRITES[] =
    {
        {"INCR counter;", 1},
        {"INCR counter;", 1},
        {"MULTI;INCR counter;EXEC;", 3},
        {"EVAL return(redis.call('incr','counter')) 0;", 1},
},
  READS[] = {
      {"GET counter;", 1},
      {"GET counter;", 1},
      {"MULTI;GET counter;EXEC;", 3},
      {"EVAL_RO return(redis.call('get','counter')) 0;", 1},
};

static struct buffer *calls_of(struct shard *shard, const struct machine *machine,
                               enum client_role role)
{
    return &shard->nodes[machine->index].calls[role == READER];
}

int64_t clients_count_calls(struct shard *shard, enum client_role role)
{
    size_t count = 0;
    EACH_MACHINE (shard->sim, machine)
        count += BUFFER_COUNT(calls_of(shard, machine, role), struct pending_call);
    return (int64_t)count;
}

static void send_call(struct shard *shard, struct machine *machine, enum client_role role)
{
    int64_t kind = sim_below(shard->sim, COUNT_OF(WRITES));
    buffer_append(&machine->process->clients[role].pending,
                  slice_of(role == WRITER ? WRITES[kind].commands : READS[kind].commands));
    *BUFFER_PUSH(calls_of(shard, machine, role), struct pending_call) =
        (struct pending_call){role == WRITER ? WRITES[kind].reply_count : READS[kind].reply_count,
                              shard->acknowledged, shard->era, shard->sim->now_us};
    shard->may_have_run_count += role == WRITER;
}

void clients_send(struct shard *shard, struct machine *machine)
{
    for (enum client_role role = WRITER; role <= READER; role++) {
        if (calls_of(shard, machine, role)->len > 0 || sim_below(shard->sim, 3) > 0)
            continue;
        for (int64_t left = sim_below(shard->sim, 2); left >= 0; left--)
            send_call(shard, machine, role);
    }
}

static void take_write(struct shard *shard, struct machine *machine, int64_t value)
{
    struct buffer *seen = &shard->replies_seen;
    while (seen->len <= (size_t)value)
        buffer_append_byte(seen, false);
    if (seen->data[value])
        sim_violate(shard->sim, "node %d acknowledged write %" PRId64 " for the second time",
                    machine->index, value);
    seen->data[value] = true;
    shard->acknowledged = MAX(shard->acknowledged, value);
    shard->write_count++;
}

static void take_value(struct shard *shard, struct machine *machine, enum client_role role,
                       const struct pending_call *call, int64_t value)
{
    if (role == WRITER) {
        shard->nodes[machine->index].served_write_sent_at_us = call->sent_at_us;
        shard->nodes[machine->index].acknowledged_at_us = shard->sim->now_us;
    }
    if (call->era != shard->era)
        return;
    if (value < call->floor + (role == WRITER))
        sim_violate(shard->sim,
                    "node %d answered a %s with %" PRId64 ", after %" PRId64 " was acknowledged",
                    machine->index, role == WRITER ? "write" : "read", value, call->floor);
    if (value > shard->may_have_run_count)
        sim_violate(shard->sim,
                    "node %d counts %" PRId64 " writes, of which some ran twice or were "
                    "refused",
                    machine->index, value);
    if (role == WRITER)
        take_write(shard, machine, value);
    else
        shard->read_count++;
}

static bool starts_with(const char *line, const char *start)
{
    return strncmp(line, start, strlen(start)) == 0;
}

static void take_error(struct shard *shard, struct machine *machine, enum client_role role,
                       const char *line)
{
    if (starts_with(line, "-MASTERDOWN") || starts_with(line, "-NOREPLICAS") ||
        starts_with(line, "-LOADING") || starts_with(line, "-EXECABORT") ||
        (starts_with(line, "-READONLY") && membership_on(machine) == NULL))
        shard->may_have_run_count -= role == WRITER;
    else if (role == READER || !starts_with(line, "-UNCONFIRMED"))
        sim_violate(shard->sim, "node %d replied %.80s", machine->index, line);
}

static void take_replies(struct shard *shard, struct machine *machine, enum client_role role)
{
    struct buffer *received = &machine->process->clients[role].received;
    struct buffer *calls = calls_of(shard, machine, role);
    *buffer_reserve(received, 1) = '\0';
    for (const char *line = received->data; *line != '\0'; line = strchr(line, '\n') + 1) {
        if (starts_with(line, "(closed)") || calls->len == 0) {
            sim_violate(shard->sim, "node %d gave a client %s", machine->index, line);
            break;
        }
        /* What follows an array's or a string's length is the value. */
        if (line[0] == '*' || (line[0] == '$' && line[1] != '-'))
            continue;
        struct pending_call *call = BUFFER_ITEMS(calls, struct pending_call);
        if (--call->replies_left > 0)
            continue;
        if (line[0] == '-')
            take_error(shard, machine, role, line);
        else
            take_value(shard, machine, role, call,
                       line[0] == '$' ? 0 : strtoll(line + (line[0] == ':'), NULL, 10));
        buffer_drop_front(calls, sizeof *call);
    }
    received->len = 0;
}

void clients_take_replies(struct shard *shard, struct machine *machine)
{
    struct shard_node *node = &shard->nodes[machine->index];
    uint64_t process_id = machine->process != NULL ? replication_on(machine)->node_id : 0;
    if (process_id != node->process_id)
        node->calls[0].len = node->calls[1].len = 0;
    node->process_id = process_id;
    for (enum client_role role = WRITER; role <= READER && process_id != 0; role++)
        take_replies(shard, machine, role);
}
