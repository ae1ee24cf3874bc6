/* MIGRATE. Other clients are served while the keys travel, except inside a transaction or script.
 */
#pragma once

#include "node/server/server.h"

struct migrator;

/* Adds the command to the server's hub. Call it before the modules that send and store changes are
 * added. */
struct migrator *migrator_create(struct server *server);
/* Before the server. */
void migrator_destroy(struct migrator *migrator);
