/* The life of a node's part in a sharded cluster. */
#pragma once

#include "node/engine/cluster/ownership.h"

void cluster_create(struct engine *engine, uint64_t seed);
void cluster_destroy(struct cluster *cluster);
/* Call once a turn. Returns when to call it again at the latest. */
int64_t cluster_tick(struct engine *engine);
/* Stops the node, and is false, if it has keys outside database 0. They may come from its files, or
 * from a primary that is not yet in cluster mode. */
bool cluster_check_databases(struct engine *engine);
