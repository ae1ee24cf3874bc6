/* Joins the engine to its shard's membership, while `coordinator` is set. */
#pragma once

#include "node/engine/state/engine.h"

/* For a node that starts: with a coordinator, it has no role until the record gives it one. */
void coordination_init(struct engine *engine);
void coordination_free(struct engine *engine);
/* Between commands, before replication's tick. Starts the coordinator once one is configured. */
void coordination_tick(struct engine *engine);
/* When the next tick is needed. */
int64_t coordination_wake_at_us(const struct engine *engine);
/* For a shutdown: whether the node has handed over or left the in-sync set, or has tried to for
 * long enough. If not, a turn is arranged. */
bool coordination_has_left(struct engine *engine);
