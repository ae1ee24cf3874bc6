/* Which slots this node serves, and what clients hear when that changes. */
#pragma once

#include "node/engine/cluster/state.h"

/* Requests for a held slot wait, whether or not it is served. The source of a hand-over holds the
 * slots, and so does the target, which would else send clients back until it has heard of the new
 * records. Requests for a slot that is neither go to the shard that the directory names, or wait if
 * that is still this one.
 *
 * Tells the clients that are blocked on, watch, track or listen to slots that have left, and lets
 * waiting requests try again. Call it between commands. Until the first call, the node serves what
 * its shard's record lists. */
void cluster_set_slots(struct engine *engine, const struct slot_set *served,
                       const struct slot_set *held);
/* Follows the directory, and lets those try again who wait to be redirected. Returns when to call
 * it again at the latest. */
int64_t cluster_review_slots(struct engine *engine);
