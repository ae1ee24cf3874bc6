/* The keys of a slot. No index by slot is kept, so these commands walk the table, a part in each
 * turn, while their client waits. One walk counts all slots, and holds until the data changes. */
#pragma once

#include "node/engine/cluster/state.h"

/* All zeroes is an empty one. */
struct slot_keys {
    uint32_t *counts; /* by slot */
    uint64_t version; /* of the data that was counted */
    size_t walk_count;
};

void slot_keys_free(struct slot_keys *keys);

/* CLUSTER COUNTKEYSINSLOT, GETKEYSINSLOT and SLOT-STATS. */
void slot_keys_count(struct slot_keys *keys, struct call *call);
void slot_keys_list(struct slot_keys *keys, struct call *call);
void slot_keys_stats(struct slot_keys *keys, struct call *call);
