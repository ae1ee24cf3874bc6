/* The sockets of all replication links. */
#pragma once

#include "node/server/state/server.h"

/* The engine's send_to_links and adopt_link, with the server as context. */
void links_send(void *context);
void links_adopt(void *context, struct client *client, const struct hello *hello, bool for_clock);
void links_release(struct server *server);
