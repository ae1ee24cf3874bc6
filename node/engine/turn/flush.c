#include "node/engine/turn/flush.h"

#include "node/clients/tracking/tracking.h"
#include "node/engine/commands/dispatch.h"
#include "node/engine/commands/sentinel.h"
#include "node/engine/coordination/coordination.h"
#include "node/engine/forwarding/forwarding.h"
#include "node/engine/moves/moves.h"
#include "node/engine/replies/disk_waits.h"
#include "node/engine/replies/held.h"
#include "node/engine/replies/replica_waits.h"
#include "node/engine/state/fresh_reads.h"
#include "node/engine/state/role.h"

static void flush_to_replicas(struct engine *engine)
{
    coordination_tick(engine);
    moves_review(engine);
    sync_tick(&engine->sync);
    engine_refresh(engine);
    role_tick(engine);
    moves_publish(engine);
    fresh_reads_review(engine);
    /* On a replica, keys become ready through the link and not through a command. */
    if (replication_is_settled_replica(&engine->sync.replication))
        dispatch_blocked(engine);
    hold_review_all(&engine->confirmations);
    replica_waits_review(&engine->confirmations);
    sentinel_review(engine);
    redis_feeder_tick(&engine->redis_feeder);
    engine->host.send_to_links(engine->host.context);
}

void engine_flush_to_files(struct engine *engine)
{
    struct confirmations *confirmations = &engine->confirmations;
    if (engine->state.is_loading)
        return;
    enum saver_outcome snapshot =
        persistence_tick(&engine->persistence, disk_waits_want_sync(confirmations) ||
                                                   imports_want_sync(&engine->moves->imports));
    engine_refresh_after_files(engine);
    if (rdb_maker_releases_commands(&engine->persistence.maker))
        clients_unpark(&engine->clients);
    hold_review_stored(confirmations);
    disk_waits_review(confirmations, snapshot);
}

void engine_flush(struct engine *engine)
{
    if (engine->state.busy == NULL) {
        /* Or a wait that starts here would seem to have lasted as long as the last command. */
        if (engine->time_is_stale)
            engine_read_time(engine);
        if (engine->clients.has_unparked)
            dispatch_blocked(engine);
        engine->flushed_change_count = engine->store->change_count;
        tracking_end_turn(engine->tracking);
        flush_to_replicas(engine);
        engine_flush_to_files(engine);
        bool has_more = moves_flush(engine);
        if (forwarding_flush(engine->forwarding) || has_more)
            engine->host.send_to_links(engine->host.context);
    }
    engine->host.send_replies(engine->host.context);
}
