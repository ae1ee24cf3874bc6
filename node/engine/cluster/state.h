/* What a node knows as a part of a sharded cluster. */
#pragma once

#include "node/engine/cluster/broadcast.h"
#include "node/engine/cluster/slot_map.h"
#include "node/engine/state/engine.h"

/* How a command's slot is found. */
enum __attribute__((packed)) routing {
    ROUTE_UNKNOWN, /* it has not been called yet */
    ROUTE_NONE,
    ROUTE_ONE_KEY, /* argument 1 */
    ROUTE_KEYS,
    ROUTE_SCRIPT,
    ROUTE_EXEC,
    ROUTE_SHARD_MESSAGE,
    ROUTE_SHARD_CHANNELS,
    ROUTE_BROADCAST,
};

struct cluster {
    /* Read these three freely. Only cluster_set_slots writes them. */
    struct slot_set served;
    struct slot_set held;
    uint64_t slots_version; /* the store's, when they were worked out */

    struct slot_set open;     /* served, and not held */
    struct slot_set departed; /* were served once */
    bool is_all_open;
    bool is_holding;
    bool follows_record;
    bool has_stranded; /* clients are blocked on slots that have left, for an unknown shard */
    bool has_unrouted; /* requests are parked until it is known where to send them */
    int64_t retry_at_us;
    int64_t changed_at_us;      /* the slots, the shard's record, or the link to the primary */
    uint64_t seen_change_count; /* the directory's */
    int64_t seen_revision;      /* of the shard's record */
    int64_t check_databases_at_us;
    bool wants_switchover; /* the host is to ask the primary for one */
    struct slot_map map;
    struct broadcast broadcast;
    enum routing routes[COMMANDS_MAX];
};

/* NULL until this node's shard has a record. */
static inline const struct directory_entry *cluster_own_shard(const struct engine *engine)
{
    const struct directory_entry *own =
        directory_find(&engine->directory, slice_of(engine->config->shard));
    return own != NULL && record_member_count(&own->record) > 0 ? own : NULL;
}

/* Empty until the coordinator has been reached. */
static inline const char *cluster_own_name(const struct engine *engine)
{
    return engine->membership != NULL ? engine->membership->name : "";
}

static inline const struct slot_map *cluster_map(struct engine *engine)
{
    return slot_map_of(&engine->cluster->map, &engine->directory, engine->config->shard);
}

/* The shard that the coordinator gives the slot to, unless that is this node's. Or NULL. */
static inline const struct directory_entry *cluster_other_owner(struct engine *engine,
                                                                unsigned slot)
{
    const struct directory_entry *owner = cluster_map(engine)->owners[slot];
    return owner != NULL && strcmp(owner->name, engine->config->shard) != 0 ? owner : NULL;
}

/* Whether the last change is so recent that the rest of the news may still be on its way. */
static inline bool cluster_is_settling(const struct engine *engine)
{
    return (engine->state.now_us - engine->cluster->changed_at_us) / US_PER_MS <
           engine->config->replica_wait_ms;
}

#define ERR_SLOT_NOT_SERVED "CLUSTERDOWN Hash slot not served"
#define MOVED_FORMAT "MOVED %u %s"
