/* What moves ask of the shards' records, and of this shard's in-sync nodes. */
#pragma once

#include "node/engine/state/engine.h"
#include "node/store/keyspace/slot_state.h"
#include "replication/membership/membership.h"

/* The record that this node acts by, or NULL before it has joined. */
static inline const struct shard_record *records_own(const struct engine *engine)
{
    const struct membership *membership = engine->membership;
    return membership != NULL && membership_has_joined(membership) ? &membership->record : NULL;
}

static inline int64_t records_own_revision(const struct engine *engine)
{
    return engine->membership != NULL ? engine->membership->revision : 0;
}

/* Whether the record has had a move or an assignment that the data has not taken in. If not, and
 * their slots differ, the data is right: etcd was restored from a backup, or edited. */
static inline bool records_have_news(const struct engine *engine)
{
    return records_own(engine)->slot_change_count >=
           store_slot_state(engine->store)->next_slot_change;
}

/* Whether the next change of the record's slots would not be news to the data. */
static inline bool records_are_behind(const struct engine *engine)
{
    return records_own(engine)->slot_change_count + 1 <
           store_slot_state(engine->store)->next_slot_change;
}

static inline bool records_name_this_node(const struct engine *engine)
{
    return engine->membership != NULL && engine->membership->leads;
}

/* Whether this node is the primary, and may log changes now. */
static inline bool records_let_write(const struct engine *engine)
{
    const struct replication *replication = &engine->sync.replication;
    return records_name_this_node(engine) && engine->state.may_write &&
           replication_serves_as_primary(replication) && !replication_delays_writes(replication);
}

/* Whether the shard's in-sync replicas have applied the stream up to there. */
static inline bool records_is_in_sync_to(const struct engine *engine, uint64_t offset)
{
    return records_name_this_node(engine) &&
           engine->sync.replication.leases.confirmed_offset >= offset;
}

/* Whether a change of the shard's slots may yet land. Afterwards the record tells if it has. */
static inline bool records_is_writing(const struct engine *engine)
{
    return engine->membership != NULL && engine->membership->transfer.state == ORDER_PENDING;
}

/* Why the coordinator cannot be used, or nothing. */
static inline struct slice records_trouble(const struct engine *engine)
{
    return buffer_slice(&engine->membership->coordinator_trouble);
}
