/* Connections that behave as those of TCP do: in order, with a window, and late or never. */
#include "node/engine/commands/dispatch.h"
#include "node/engine/lifecycle.h"
#include "node/tests/sim/sim.h"
#include "proto/memory.h"
#include "proto/request.h"

#include <assert.h>

struct packet {
    int64_t arrives_at_us;
    size_t len;
};

struct endpoint {
    struct connection *connection;
    struct machine *machine;
    bool closed;
    int64_t closed_at_us;
    bool is_silent; /* it has not told the other end */
    struct link *link;
    /* Until LAPSE.SYNC, the end that was dialled is a client. */
    struct client client;
    bool is_client;
    struct buffer requests;
    /* On their way to this end. */
    struct buffer bytes;
    struct buffer packets;
};

struct connection {
    LIST_ENTRY(connection) in_sim;
    struct endpoint ends[2];
};

static struct endpoint *peer_of(struct endpoint *end)
{
    return &end->connection->ends[end == &end->connection->ends[0]];
}

static struct route *route_to(struct endpoint *end)
{
    return &end->machine->sim->routes[peer_of(end)->machine->index][end->machine->index];
}

static void close_end(struct endpoint *end)
{
    if (end->is_client)
        engine_release_client(end->machine->process->engine, &end->client);
    if (end->link != NULL)
        end->link->transport = NULL;
    end->link = NULL;
    end->is_client = false;
    end->closed = true;
    end->closed_at_us = end->machine->sim->now_us;
}

static void free_connection(struct connection *connection)
{
    LIST_REMOVE(connection, in_sim);
    for (int i = 0; i < 2; i++) {
        buffer_free(&connection->ends[i].requests);
        buffer_free(&connection->ends[i].bytes);
        buffer_free(&connection->ends[i].packets);
    }
    free(connection);
}

static void send_to(struct endpoint *end, struct slice bytes)
{
    struct route *route = route_to(end);
    buffer_append(&end->bytes, bytes);
    *BUFFER_PUSH(&end->packets, struct packet) =
        (struct packet){end->machine->sim->now_us + route->delay_us, bytes.len};
    if (route->corrupt_after > 0 && route->corrupt_after <= bytes.len)
        end->bytes.data[end->bytes.len - bytes.len + route->corrupt_after - 1] ^= 0x10;
    route->corrupt_after -= route->corrupt_after < bytes.len ? route->corrupt_after : bytes.len;
}

/* Receiving */

void network_adopt_link(void *machine, struct client *client, struct link *link)
{
    (void)machine;
    struct endpoint *end = CONTAINER_OF(client, struct endpoint, client);
    end->link = link;
    end->link->transport = end;
}

static void serve_requests(struct endpoint *end)
{
    struct request_parser parser = {.argument_len_max = 1 << 20};
    struct request_progress progress = {0};
    size_t used_len;
    enum request_status status =
        request_parse(&parser, &progress, buffer_slice(&end->requests), &used_len);
    if (status == REQUEST_COMPLETE && dispatch_one(end->machine->process->engine, &end->client,
                                                   BUFFER_ITEMS(&parser.arguments, struct slice),
                                                   BUFFER_COUNT(&parser.arguments, struct slice))) {
        buffer_drop_front(&end->requests, used_len);
        send_to(peer_of(end), buffer_slice(&end->client.reply.bytes));
        end->client.reply.bytes.len = 0;
    }
    request_parser_free(&parser);
    if (status == REQUEST_MALFORMED) {
        close_end(end);
    } else if (end->link != NULL) {
        engine_release_client(end->machine->process->engine, &end->client);
        end->is_client = false;
    }
}

static void receive(struct endpoint *end)
{
    const struct packet *packets = BUFFER_ITEMS(&end->packets, struct packet);
    size_t count = 0;
    size_t len = 0;
    while (count < BUFFER_COUNT(&end->packets, struct packet) &&
           packets[count].arrives_at_us <= end->machine->sim->now_us)
        len += packets[count++].len;
    if (count == 0)
        return;
    assert(end->is_client || end->link != NULL);
    buffer_append(end->is_client ? &end->requests : &end->link->input,
                  (struct slice){end->bytes.data, len});
    buffer_drop_front(&end->bytes, len);
    buffer_drop_front(&end->packets, count * sizeof(struct packet));
    end->machine->process->woken = true;
    if (end->is_client)
        serve_requests(end);
    else
        link_receive(end->link);
}

static void deliver(struct endpoint *end)
{
    const struct route *route = route_to(end);
    const struct endpoint *peer = peer_of(end);
    if (!route->cut && (route->stalled || (end->link != NULL && !link_wants_input(end->link))))
        return;
    if (!route->cut)
        receive(end);
    bool hung_up = peer->closed && !peer->is_silent && end->packets.len == 0 &&
                   peer->closed_at_us + route->delay_us <= end->machine->sim->now_us;
    if (end->closed || (!route->cut && !hung_up))
        return;
    if (end->link != NULL)
        link_drop(end->link, "the connection was closed");
    end->machine->process->woken = true;
    close_end(end);
}

void network_deliver(struct machine *machine)
{
    for (struct connection *connection = LIST_FIRST(&machine->sim->connections), *next;
         connection != NULL; connection = next) {
        next = LIST_NEXT(connection, in_sim);
        for (int i = 0; i < 2; i++) {
            if (connection->ends[i].machine == machine && !connection->ends[i].closed)
                deliver(&connection->ends[i]);
        }
        if (connection->ends[0].closed && connection->ends[1].closed)
            free_connection(connection);
    }
}

/* Sending */

static void dial(struct machine *machine, struct link *link)
{
    struct sim *sim = machine->sim;
    int index = link->address.port - FIRST_PORT;
    if (index < 0 || index >= sim->machine_count || sim->machines[index].process == NULL ||
        sim->routes[machine->index][index].cut) {
        link_drop(link, "Connection refused");
        return;
    }
    struct connection *connection = memory_zeroed(1, sizeof(*connection));
    LIST_INSERT_HEAD(&sim->connections, connection, in_sim);
    connection->ends[0] =
        (struct endpoint){.connection = connection, .machine = machine, .link = link};
    connection->ends[1] = (struct endpoint){
        .connection = connection, .machine = &sim->machines[index], .is_client = true};
    client_init(&connection->ends[1].client, &sim->machines[index].process->engine->clients,
                SIM_HOST ":1", SIM_HOST ":2");
    link->transport = &connection->ends[0];
    link_connected(link);
}

static void transmit(struct link *link, size_t window_bytes)
{
    struct endpoint *peer = peer_of(link->transport);
    struct iovec part;
    while (peer->bytes.len < window_bytes && feed_peek(&link->output, &part, 1) > 0) {
        size_t room = window_bytes - peer->bytes.len;
        struct slice bytes = {part.iov_base, part.iov_len < room ? part.iov_len : room};
        send_to(peer, bytes);
        link_sent(link, bytes.len);
    }
    /* The real loop is woken when a full socket has room again. */
    peer_of(peer)->machine->process->woken |= !feed_is_empty(&link->output);
}

void network_serve_links(struct machine *machine)
{
    for (struct link *link = TAILQ_FIRST(&replication_on(machine)->links), *next; link;
         link = next) {
        next = TAILQ_NEXT(link, in_replication);
        if (link->state == LINK_DIALING)
            dial(machine, link);
        if (link->state != LINK_DROPPED) {
            transmit(link, machine->sim->window_bytes);
            continue;
        }
        if (link->transport != NULL)
            close_end(link->transport);
        link_release(link);
        machine->process->woken = true;
    }
}

void network_send_busy_notices(struct machine *machine)
{
    struct link *link;
    TAILQ_FOREACH (link, &replication_on(machine)->links, in_replication) {
        if (link->state != LINK_ANSWERING || !link_is_from_member(link) || link->transport == NULL)
            continue;
        feed_insert_frame(&link->output, &(struct frame){.type = FRAME_HEARTBEAT});
        transmit(link, machine->sim->window_bytes);
    }
}

void network_forget_machine(struct machine *machine)
{
    struct connection *connection;
    LIST_FOREACH (connection, &machine->sim->connections, in_sim) {
        for (int i = 0; i < 2; i++) {
            if (connection->ends[i].machine == machine && !connection->ends[i].closed)
                close_end(&connection->ends[i]);
        }
    }
}

void network_lose_goodbyes(struct machine *machine)
{
    struct connection *connection;
    LIST_FOREACH (connection, &machine->sim->connections, in_sim) {
        for (int i = 0; i < 2; i++) {
            if (connection->ends[i].machine == machine)
                connection->ends[i].is_silent |=
                    connection->ends[i].closed_at_us == machine->sim->now_us;
        }
    }
}

/* TCP's pause between two attempts doubles, so it is about as long as the outage has been. */
void network_reset_old_connections(struct machine *machine)
{
    int64_t now_us = machine->sim->now_us;
    struct connection *connection;
    LIST_FOREACH (connection, &machine->sim->connections, in_sim) {
        for (struct endpoint *end = connection->ends; end < connection->ends + 2; end++) {
            if (end->machine == machine && end->is_silent)
                end->closed_at_us = now_us + (now_us - end->closed_at_us) + 100 * US_PER_MS;
            end->is_silent &= end->machine != machine;
        }
    }
}

void network_set(struct sim *sim, int a, int b, struct route route)
{
    sim->routes[a][b] = sim->routes[b][a] = route;
}

void network_heal(struct sim *sim)
{
    memset(sim->routes, 0, sizeof(sim->routes));
}

void network_free(struct sim *sim)
{
    for (struct connection *connection = LIST_FIRST(&sim->connections), *next; connection != NULL;
         connection = next) {
        next = LIST_NEXT(connection, in_sim);
        free_connection(connection);
    }
}
