/* The sockets of all replication links. */
#pragma once

#include "node/server/state/server.h"

/* The engine's send_to_links and adopt_link, with the server as context. */
void links_send(void *context);
void links_adopt(void *server, struct client *client, struct link *link);
void links_read(struct server *server);
void links_release(struct server *server);
