/* The listening sockets, and who is let in. */
#pragma once

#include "node/server/state/server.h"

struct listeners *listeners_create(struct server *server);
void listeners_destroy(struct listeners *listeners);
/* Listens where the configuration says, in place of where it did. */
bool listeners_open(struct listeners *listeners, struct buffer *error);
