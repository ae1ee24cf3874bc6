/* Under a coordinator, a node stands in for Sentinel, with a master for each shard. */
#pragma once

#include "node/admin/common/internal.h"

/* Tells this node's subscribers of each new primary. Call it once a turn. */
void discovery_announce(struct admin *admin);
