#include "node/server/replicator.h"

#include "node/server/peers/link_socket.h"
#include "proto/memory.h"

struct replicator {
    struct server *server;
    struct sync_clients *clients;
    struct replication *replication;
    struct server_module module;
};

static struct instant instant_of(const struct hub *hub)
{
    return (struct instant){hub->wall_us, hub->now_us};
}

static void set_time(void *context)
{
    struct replicator *replicator = context;
    sync_clients_set_time(replicator->clients, instant_of(replicator->server->hub));
}

static void before_replies(void *context)
{
    struct replicator *replicator = context;
    struct replication *replication = replicator->replication;
    sync_clients_tick(replicator->clients);
    for (struct link *link = TAILQ_FIRST(&replication->links), *next; link != NULL; link = next) {
        next = TAILQ_NEXT(link, in_replication);
        if (link->state == LINK_DROPPED)
            link_socket_release(link);
        else
            link_socket_serve(replicator->server, link);
    }
    server_wake_by(replicator->server, sync_clients_wake_at_us(replicator->clients));
}

static bool is_drained(void *context)
{
    struct replicator *replicator = context;
    struct replication *replication = replicator->replication;
    replication->acks_wanted = true; /* for the tick that ends this turn */
    return replication_count_acked(replication, replication_offset(replication)) ==
           replication_count_acked(replication, 0);
}

/* The host of "host:port" or "[host]:port". */
static struct slice host_of(const struct client *client)
{
    const char *address = client->address;
    size_t bracket = address[0] == '[';
    const char *colon = strrchr(address, ':');
    if (colon == NULL || strchr(address, '/') != NULL)
        return SLICE("localhost");
    struct slice host = {address + bracket, (size_t)(colon - address) - 2 * bracket};
    return frame_host_is_valid(host) ? host : SLICE("localhost");
}

static void adopt_link(void *context, struct client *client, const struct hello *hello,
                       bool for_clock)
{
    struct replicator *replicator = context;
    struct link *link =
        replication_accept(replicator->replication, hello, for_clock, host_of(client));
    link_socket_adopt(replicator->server, link, client);
}

struct replicator *replicator_create(struct server *server, struct sync_clients *clients,
                                     struct log *log, uint64_t seed)
{
    struct replicator *replicator = memory_allocate(sizeof *replicator);
    *replicator = (struct replicator){
        .server = server,
        .clients = clients,
        .replication = &clients->sync.replication,
        .module = {replicator, set_time, before_replies, .is_drained = is_drained},
    };
    server_set_time(server);
    sync_clients_init(clients, server->hub, server->config, log, instant_of(server->hub), seed);
    clients->adopt_link = adopt_link;
    clients->adopt_link_context = replicator;
    server_add_module(server, &replicator->module);
    return replicator;
}

void replicator_destroy(struct replicator *replicator)
{
    while (!TAILQ_EMPTY(&replicator->replication->links))
        link_socket_release(TAILQ_FIRST(&replicator->replication->links));
    free(replicator);
}
