/* The listening sockets, and who is let in. */
#pragma once

#include "node/server/state/server.h"

struct listeners *listeners_create(struct server *server);
void listeners_destroy(struct listeners *listeners);
/* Listens where the configuration says, in place of where it did. */
bool listeners_open(struct listeners *listeners, struct buffer *error);

#define PROTECTED_MODE_ERROR                                                                     \
    "DENIED lapse is in protected mode: it has no password, so it serves only connections from " \
    "its own machine. Set one with requirepass, or set protected-mode to no if the network "     \
    "can be trusted."

/* Whether protected mode turns other machines away at present. */
bool listeners_serve_only_loopback(const struct server *server);
