/* CLUSTER and ASKING, and what the nodes of a cluster send each other. */
#pragma once

#include "node/engine/state/engine.h"

/* Without cluster-enabled, they fail as they do in Redis. */
struct cluster_commands *cluster_commands_create(struct engine *engine);
void cluster_commands_destroy(struct cluster_commands *commands);
