/* Runs an engine on libev. A turn reads from the ready connections, dispatches their requests, and
 * ends with engine_end_turn. */
#pragma once

#include "node/server/state/server.h"

/* With its engine. */
struct server *server_create(struct config *config, struct log *log);
/* Closes the files, and then every connection. */
void server_destroy(struct server *server);
/* Returns once the engine is in another phase. */
void server_run(struct server *server, enum engine_phase phase);
