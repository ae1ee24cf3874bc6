/* Which shard has each slot, worked out from the directory when it is asked for. */
#pragma once

#include "replication/membership/directory.h"

/* All zeroes is an empty one. */
struct slot_map {
    const struct directory_entry **owners; /* by slot; NULL where no shard has it */
    unsigned assigned_count;
    size_t owner_count; /* of shards that have slots */
    size_t node_count;
    uint64_t highest_epoch;
    /* This node's own record has gone, so etcd has lost its data. The shards go on serving, and
     * their last records are the best guide to them. */
    bool keeps_deleted;
    uint64_t change_count; /* the directory's, when this was made */
};

/* Brings the map up to date, and returns it. */
const struct slot_map *slot_map_of(struct slot_map *map, const struct directory *directory,
                                   const char *own_shard);
void slot_map_free(struct slot_map *map);
/* The last of the slots from that one on that have the same owner, or none. */
unsigned slot_map_end_of_run(const struct slot_map *map, unsigned slot);

static inline bool slot_map_has_shard(const struct slot_map *map,
                                      const struct directory_entry *shard)
{
    return record_member_count(&shard->record) > 0 && (!shard->is_deleted || map->keeps_deleted);
}
