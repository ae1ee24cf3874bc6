/* Which shard has each slot, worked out from the directory when it is asked for. */
#pragma once

#include "replication/membership/directory.h"

/* All zeroes is an empty one. */
struct slot_map {
    const struct directory_entry **owners; /* by slot; NULL where no shard has it */
    unsigned assigned_count;
    uint64_t change_count; /* the directory's, when this was made */
};

/* Brings the map up to date, and returns it. */
const struct slot_map *slot_map_of(struct slot_map *map, const struct directory *directory);
void slot_map_free(struct slot_map *map);
