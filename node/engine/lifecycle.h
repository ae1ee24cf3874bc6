/* Making and ending an engine, and its clients. */
#pragma once

#include "node/engine/state/engine.h"

/* With the commands on data, transactions, messages and scripts. It takes the store. The seed
 * must be unpredictable. Go on with engine_open_files and engine_start. */
struct engine *engine_create(struct store *store, struct config *config, struct log *log,
                             struct engine_host host, uint64_t seed);
/* Waits for the files' workers and gives up the claims. No turn may follow. */
void engine_close_files(struct engine *engine);
/* After that, and after every client and link has been released. */
void engine_destroy(struct engine *engine);
void engine_reset_stats(struct engine *engine);

/* As RESET does, but its user and name stay. */
void engine_reset_client(struct engine *engine, struct client *client);
/* For a client of client_init. Frees all but the struct. */
void engine_release_client(struct engine *engine, struct client *client);
