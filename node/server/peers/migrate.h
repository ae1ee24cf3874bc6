/* MIGRATE. Other clients are served while the keys travel, except inside a transaction or script.
 */
#pragma once

#include "node/server/state/server.h"

struct migrator;

/* Adds the command to the engine. */
struct migrator *migrator_create(struct server *server);
/* Before the server. */
void migrator_destroy(struct migrator *migrator);
/* Once a turn: deletes the keys that have arrived, and replies. Not as soon as a remote call ends,
 * since a busy script may be halfway then. */
void migrator_finish_arrived(struct migrator *migrator);
/* Whether that could get further now than it last did. */
bool migrator_has_work(const struct migrator *migrator);
