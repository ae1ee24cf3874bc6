/* The socket under one replication link. */
#pragma once

#include "node/server/state/server.h"
#include "replication/replication.h"

/* The client's connection carries the link, once its replies are written. */
void link_socket_adopt(struct server *server, struct link *link, struct client *client);
/* Dials if the link asks for it, and sends what its feed holds. */
void link_socket_serve(struct server *server, struct link *link);
/* Reads what has arrived, without waiting for the loop to report it. */
void link_socket_read(struct link *link);
/* Closes the socket, if there is one, and releases the link. */
void link_socket_release(struct link *link);
