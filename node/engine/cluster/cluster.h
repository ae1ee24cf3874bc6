/* The life of a node's part in a sharded cluster. */
#pragma once

#include "node/engine/cluster/ownership.h"

void cluster_create(struct engine *engine, uint64_t seed);
void cluster_destroy(struct cluster *cluster);
/* Call once a turn. Returns when to call it again at the latest. */
int64_t cluster_tick(struct engine *engine);
