/* The commands about a node and its connections: INFO, CONFIG, CLIENT, ACL and the like. */
#pragma once

#include "node/admin/info/command.h"
#include "node/admin/settings/acl_file.h"
#include "node/admin/settings/renames.h"
#include "node/engine/state/engine.h"

/* Adds its commands to the engine. */
struct admin *admin_create(struct engine *engine);
void admin_destroy(struct admin *admin);
/* Call once a turn. */
void admin_tick(struct admin *admin);
