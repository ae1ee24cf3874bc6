/* Promises 2, 6, 11 and 12 as clients see them. Each node has a writer and a reader, which ask it
 * for any range, and so also for those that have left it or are about to come. */
#include "node/tests/sim/shards/world.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#define LASTING_TTL_US (100000 * US_PER_SECOND)
/* A new primary's clock errs ahead by a round trip, and those can take seconds here. */
#define EARLY_SLACK_US (5 * US_PER_SECOND)
#define ROUNDING_US (3 * US_PER_MS)

static struct timed_write *timed_write_at(const struct world *world, size_t index)
{
    return &BUFFER_ITEMS(&world->timed_writes, struct timed_write)[index];
}

/* Sending */

static void add_timed_write(struct world *world, struct sent_request *request, struct buffer *line)
{
    struct sim *sim = world->sim;
    bool lasts = sim_below(sim, 4) == 0;
    int64_t ttl_us = lasts ? LASTING_TTL_US : (5 + sim_below(sim, 300)) * US_PER_MS;
    request->timed_write = BUFFER_COUNT(&world->timed_writes, struct timed_write);
    *BUFFER_PUSH(&world->timed_writes, struct timed_write) = (struct timed_write){
        ttl_us, sim->now_us, 0, request->range->clock_error_us, request->range->era};
    buffer_printf(line, "SET %s%s %zu PX %" PRId64 ";", request->range->tag,
                  lasts ? "lasting" : "brief", request->timed_write, ttl_us / US_PER_MS);
}

/* Values that take the walk many steps, and changes to every part of them. */
static void add_change_of_large_value(struct sim *sim, const char *tag, struct buffer *line)
{
    int64_t draw = sim_below(sim, 10);
    int64_t count = 1 + sim_below(sim, 12);
    if (draw < 4) {
        for (int64_t i = 0; i < count; i++)
            buffer_printf(line, "XADD %slog MAXLEN 40 * f %0*d;", tag, 20, 0);
        buffer_printf(line,
                      "XGROUP CREATE %slog g 0;XREADGROUP GROUP g c%" PRId64
                      " COUNT 3 STREAMS %slog >;",
                      tag, count % 3, tag);
    } else if (draw < 5) {
        buffer_printf(line, "XTRIM %slog MAXLEN %" PRId64 ";XSETID %slog %" PRId64 ";", tag,
                      3 * (count - 1), tag, 1900000000000 + sim->now_us);
    } else if (draw < 8) {
        for (int64_t i = 0; i < count; i++)
            buffer_printf(line, "LPUSH %sjobs %0*d;", tag, 900, 0);
        buffer_printf(line, "LTRIM %sjobs 0 24;", tag);
    } else {
        buffer_printf(line, "LPOP %sjobs %" PRId64 ";RENAME %sjobs %skey1;", tag, count, tag,
                      draw == 8 ? tag : "{none}");
    }
}

static void add_write(struct world *world, struct sent_request *request, struct buffer *line)
{
    struct sim *sim = world->sim;
    const char *tag = request->range->tag;
    int64_t draw = sim_below(sim, 10);
    request->kind = draw < 4 ? REQUEST_INCREMENT : draw < 6 ? REQUEST_SET_TIMED : REQUEST_UNCHECKED;
    if (draw < 3) {
        buffer_printf(line, "INCR %scounter;", tag);
    } else if (draw < 4) {
        buffer_printf(line, "EVAL return(redis.call('incr',KEYS[1])) 1 %scounter;", tag);
    } else if (draw < 6) {
        add_timed_write(world, request, line);
    } else {
        buffer_printf(line, "CLIENT REPLY OFF;");
        add_change_of_large_value(sim, tag, line);
        for (int64_t left = sim_below(sim, 4); left > 0; left--) {
            workload_add_command(sim, tag, line);
            buffer_append_byte(line, ';');
        }
        buffer_printf(line, "CLIENT REPLY ON;");
    }
}

static void add_read(struct world *world, struct sent_request *request, struct buffer *line)
{
    const char *tag = request->range->tag;
    request->kind = REQUEST_READ_COUNTER + (enum request_kind)sim_below(world->sim, 3);
    const char *name = request->kind == REQUEST_READ_BRIEF ? "brief" : "lasting";
    if (request->kind == REQUEST_READ_COUNTER)
        buffer_printf(line, "READONLY;GET %scounter;", tag);
    else
        buffer_printf(line, "READONLY;MULTI;GET %s%s;PTTL %s%s;EXEC;", tag, name, tag, name);
    request->replies_left = request->kind == REQUEST_READ_COUNTER ? 2 : 5;
}

/* Mostly one that the node's shard serves, or is about to. */
static struct range *choose_range(struct world *world, const struct machine *machine)
{
    const struct slot_state *state = store_slot_state(machine->process->store);
    struct range *range = &world->ranges[sim_below(world->sim, RANGES)];
    for (int left = 3; left > 0 && !slot_set_has(&state->owned, first_slot_of(world, range)) &&
                       !slot_set_has(&state->arriving.slots, first_slot_of(world, range));
         left--)
        range = &world->ranges[sim_below(world->sim, RANGES)];
    return range;
}

void traffic_send(struct world *world, struct machine *machine)
{
    for (enum client_role role = WRITER; role <= READER; role++) {
        struct sent_request *request = &world->sites[machine->index].requests[role == READER];
        if (request->replies_left > 0 || sim_below(world->sim, 2) > 0)
            continue;
        struct range *range = choose_range(world, machine);
        *request = (struct sent_request){
            .replies_left = 1, .range = range, .as_sent = *range, .sent_at_us = world->sim->now_us};
        (role == WRITER ? add_write : add_read)(world, request,
                                                &machine->process->clients[role].pending);
    }
}

/* Replies */

static void take_counter(struct world *world, const struct machine *machine,
                         const struct sent_request *request, int64_t value)
{
    struct range *range = request->range;
    bool is_write = request->kind == REQUEST_INCREMENT;
    if (value < request->as_sent.acknowledged + is_write)
        sim_violate(world->sim,
                    "node %d answered a %s of %s with %" PRId64 ", after %" PRId64
                    " was acknowledged",
                    machine->index, is_write ? "write" : "read", range->tag, value,
                    request->as_sent.acknowledged);
    if (!is_write)
        return;
    while (range->counted.len <= (size_t)value)
        buffer_append_byte(&range->counted, false);
    if (range->counted.data[value])
        sim_violate(world->sim, "node %d acknowledged write %" PRId64 " of %s for the second time",
                    machine->index, value, range->tag);
    range->counted.data[value] = true;
    range->acknowledged = MAX(range->acknowledged, value);
}

/* The reply is an array of the value and its PTTL. */
static void take_lifetime(struct world *world, const struct machine *machine,
                          const struct sent_request *request, const char *reply)
{
    const struct range *range = request->range;
    const char *value = strchr(reply, '$');
    if (value[1] == '-') {
        if (request->kind == REQUEST_READ_LASTING && request->as_sent.has_lasting_key)
            sim_violate(world->sim, "node %d lacks %slasting", machine->index, range->tag);
        return;
    }
    const struct timed_write *write =
        timed_write_at(world, strtoull(strchr(value, '\n') + 1, NULL, 10));
    if (write->era != range->era || write->acknowledged_at_us == 0)
        return;
    int64_t now_us = world->sim->now_us;
    int64_t left_us = strtoll(strchr(value, ':') + 1, NULL, 10) * US_PER_MS;
    int64_t slack_us = range->clock_error_us - write->clock_error_us + ROUNDING_US +
                       (now_us - write->sent_at_us) / 500;
    int64_t most_us = write->acknowledged_at_us + write->ttl_us - request->sent_at_us + slack_us;
    int64_t least_us = write->sent_at_us + write->ttl_us - now_us - slack_us - EARLY_SLACK_US;
    if (most_us < 0)
        sim_violate(world->sim, "node %d served a key of %s that had expired", machine->index,
                    range->tag);
    else if (left_us > most_us || left_us < least_us)
        sim_violate(world->sim,
                    "node %d gave a key of %s %" PRId64 " us, not %" PRId64 " to %" PRId64,
                    machine->index, range->tag, left_us, least_us, most_us);
}

static bool is_expected_error(const char *reply)
{
    static const char *const CODES[] = {"-MOVED", "-MASTERDOWN", "-UNCONFIRMED", "-LOADING",
                                        "-EXECABORT"};
    for (size_t i = 0; i < COUNT_OF(CODES); i++) {
        if (strncmp(reply, CODES[i], strlen(CODES[i])) == 0)
            return true;
    }
    return false;
}

static void take_reply(struct world *world, const struct machine *machine,
                       const struct sent_request *request, const char *reply)
{
    /* The records may leave a slot without an owner while they are put right. */
    if (reply[0] == '-' && !is_expected_error(reply) &&
        !(world->is_restored && strstr(reply, "-CLUSTERDOWN") == reply))
        sim_violate(world->sim, "node %d replied %.80s", machine->index, reply);
    if (reply[0] == '-' || request->replies_left > 0 || request->kind == REQUEST_UNCHECKED ||
        request->as_sent.era != request->range->era)
        return;
    world->reply_count++;
    if (request->kind == REQUEST_SET_TIMED) {
        struct timed_write *write = timed_write_at(world, request->timed_write);
        write->acknowledged_at_us = world->sim->now_us;
        request->range->has_lasting_key |= write->ttl_us == LASTING_TTL_US;
    } else if (request->kind >= REQUEST_READ_BRIEF) {
        take_lifetime(world, machine, request, reply);
    } else {
        const char *digits = reply[0] == ':'   ? reply + 1
                             : reply[1] == '-' ? "0"
                                               : strchr(reply, '\n');
        take_counter(world, machine, request, strtoll(digits, NULL, 10));
    }
}

/* No value here has a line break, and no array another. */
static const char *after_reply(const char *reply)
{
    const char *next = strchr(reply, '\n') + 1;
    for (long left = reply[0] == '*' ? strtol(reply + 1, NULL, 10) : 1; left > 0; left--) {
        const char *element = reply[0] == '*' ? next : reply;
        next = strchr(element, '\n') + 1;
        if (element[0] == '$' && element[1] != '-')
            next = strchr(next, '\n') + 1;
    }
    return next;
}

void traffic_take_replies(struct world *world, struct machine *machine)
{
    struct site *site = &world->sites[machine->index];
    uint64_t process_id = machine->process != NULL ? replication_on(machine)->node_id : 0;
    if (process_id != site->process_id)
        site->requests[0].replies_left = site->requests[1].replies_left = 0;
    site->process_id = process_id;
    for (enum client_role role = WRITER; role <= READER && process_id != 0; role++) {
        struct sent_request *request = &site->requests[role == READER];
        struct buffer *received = &machine->process->clients[role].received;
        *buffer_reserve(received, 1) = '\0';
        for (const char *reply = received->data; *reply != '\0'; reply = after_reply(reply)) {
            if (reply[0] == '(' || request->replies_left-- == 0) {
                sim_violate(world->sim, "node %d gave a client %s", machine->index, reply);
                break;
            }
            take_reply(world, machine, request, reply);
        }
        received->len = 0;
    }
}

static int64_t stored_in_range(struct machine *machine, const struct range *range, const char *name)
{
    struct buffer key = {0};
    buffer_printf(&key, "%s%s", range->tag, name);
    int64_t number = stored_number(machine, 0, (const char *[]){"GET", key.data, NULL});
    buffer_free(&key);
    return number;
}

void traffic_check_nothing_lost(struct world *world)
{
    for (const struct range *range = world->ranges; range < world->ranges + RANGES; range++) {
        struct machine *owner = world_primary(world, world_owner(world, range));
        if (owner->process != NULL &&
            stored_in_range(owner, range, "counter") < range->acknowledged)
            sim_violate(world->sim, "node %d owns %s, but lacks writes", owner->index, range->tag);
    }
}
