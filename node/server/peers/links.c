#include "node/server/peers/links.h"

#include "node/server/peers/link_socket.h"

void links_send(void *context)
{
    struct server *server = context;
    struct replication *replication = &server->engine->sync.replication;
    for (struct link *link = TAILQ_FIRST(&replication->links), *next; link != NULL; link = next) {
        next = TAILQ_NEXT(link, in_replication);
        if (link->state == LINK_DROPPED)
            link_socket_release(link);
        else
            link_socket_serve(server, link);
    }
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

void links_adopt(void *context, struct client *client, const struct hello *hello, bool for_clock)
{
    struct server *server = context;
    struct link *link =
        replication_accept(&server->engine->sync.replication, hello, for_clock, host_of(client));
    link_socket_adopt(server, link, client);
}

void links_release(struct server *server)
{
    struct replication *replication = &server->engine->sync.replication;
    while (!TAILQ_EMPTY(&replication->links))
        link_socket_release(TAILQ_FIRST(&replication->links));
}
