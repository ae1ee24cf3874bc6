/* What a node knows as a part of a sharded cluster. */
#pragma once

#include "node/engine/cluster/slot_map.h"
#include "node/engine/state/engine.h"

struct cluster {
    /* Read these two freely. Only cluster_set_slots writes them. */
    struct slot_set served;
    struct slot_set held;

    struct slot_set open; /* served, and not held */
    bool follows_record;
    bool has_stranded; /* clients are blocked on slots that have left, for an unknown shard */
    uint64_t seen_change_count; /* the directory's */
    struct slot_map map;
};

/* The shard that the coordinator gives the slot to, unless that is this node's. Or NULL. */
static inline const struct directory_entry *cluster_other_owner(struct engine *engine,
                                                                unsigned slot)
{
    const struct directory_entry *owner =
        slot_map_of(&engine->cluster->map, &engine->directory)->owners[slot];
    return owner != NULL && strcmp(owner->name, engine->config->shard) != 0 ? owner : NULL;
}
