#include "node/engine/cluster/slot_map.h"

#include "proto/memory.h"

#include <sys/param.h>

/* A node may have heard of one side of a move only. The later record is then the right one. */
static void add_shard(struct slot_map *map, const struct directory_entry *shard)
{
    map->owner_count += !slot_set_is_empty(&shard->record.slots);
    map->node_count += record_member_count(&shard->record);
    map->highest_epoch = MAX(map->highest_epoch, shard->record.epoch);
    struct slot_range range;
    for (unsigned from = 0; slot_set_next_range(&shard->record.slots, from, &range);
         from = range.last + 1) {
        for (unsigned slot = range.first; slot <= range.last; slot++) {
            const struct directory_entry **owner = &map->owners[slot];
            map->assigned_count += *owner == NULL;
            if (*owner == NULL || (*owner)->is_deleted ||
                (!shard->is_deleted && (*owner)->revision < shard->revision))
                *owner = shard;
        }
    }
}

const struct slot_map *slot_map_of(struct slot_map *map, const struct directory *directory,
                                   const char *own_shard)
{
    if (map->owners != NULL && map->change_count == directory->change_count)
        return map;
    slot_map_free(map);
    map->owners = memory_zeroed(SLOT_COUNT, sizeof(const struct directory_entry *));
    map->change_count = directory->change_count;
    const struct directory_entry *own = directory_find(directory, slice_of(own_shard));
    map->keeps_deleted = own != NULL && own->is_deleted;
    for (size_t i = 0; i < directory_count(directory); i++) {
        if (slot_map_has_shard(map, directory_at(directory, i)))
            add_shard(map, directory_at(directory, i));
    }
    return map;
}

void slot_map_free(struct slot_map *map)
{
    free((void *)map->owners);
    *map = (struct slot_map){0};
}

unsigned slot_map_end_of_run(const struct slot_map *map, unsigned slot)
{
    while (slot + 1 < SLOT_COUNT && map->owners[slot + 1] == map->owners[slot])
        slot++;
    return slot;
}
