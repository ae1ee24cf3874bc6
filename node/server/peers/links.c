#include "node/server/peers/links.h"

#include "node/server/peers/busy_notices.h"
#include "node/server/peers/link_socket.h"

void links_send(void *context)
{
    struct server *server = context;
    struct replication *replication = &server->engine->sync.replication;
    if (server->busy_notices != NULL)
        busy_notices_note_turn(server->busy_notices, replication_heartbeat_us(replication));
    for (struct link *link = TAILQ_FIRST(&replication->links), *next; link != NULL; link = next) {
        next = TAILQ_NEXT(link, in_replication);
        if (link->state == LINK_DROPPED)
            link_socket_release(link);
        else
            link_socket_serve(server, link);
    }
}

void links_adopt(void *server, struct client *client, struct link *link)
{
    link_socket_adopt(server, link, client);
}

void links_read(struct server *server)
{
    struct link *link;
    TAILQ_FOREACH (link, &server->engine->sync.replication.links, in_replication)
        link_socket_read(link);
}

void links_release(struct server *server)
{
    struct replication *replication = &server->engine->sync.replication;
    while (!TAILQ_EMPTY(&replication->links))
        link_socket_release(TAILQ_FIRST(&replication->links));
    if (server->busy_notices != NULL)
        busy_notices_destroy(server->busy_notices);
}
