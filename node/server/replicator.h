/* Drives replication from the event loop: its time, its ticks and the sockets of its links. */
#pragma once

#include "node/server/server.h"
#include "node/sync/sync_clients.h"

/* Initialises `clients`, which the caller frees after the server. */
struct replicator *replicator_create(struct server *server, struct sync_clients *clients,
                                     struct log *log, uint64_t seed);
/* Before the server is destroyed. */
void replicator_destroy(struct replicator *replicator);
