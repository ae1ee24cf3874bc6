#include "node/engine/state/engine.h"

#include "node/engine/state/access.h"

static unsigned checked_flags_of(const struct engine *engine)
{
    const struct node_state *state = &engine->state;
    if (state->is_loading || state->disk_has_failed || state->pause == PAUSE_ALL)
        return CMD_ANY;
    unsigned flags = state->reads != ACCESS_GRANTED ? CMD_READ | CMD_HEALTH_CHECK : 0;
    if (state->writes != ACCESS_GRANTED || state->disk_is_behind || state->is_copying_for_rdb ||
        state->pause != PAUSE_NONE || key_locks_exist(&engine->key_locks))
        flags |= CMD_WRITE | CMD_MAY_REPLICATE;
    if (state->lacks_lease)
        flags |= CMD_MAY_READ;
    if (state->is_replica && engine->clients.redirectable_count > 0)
        flags |= CMD_READ;
    if (engine->clients.session_count > 0)
        flags |= CMD_NO_SCRIPT | CMD_ADMIN;
    if (state->is_replica && (engine->config->replica_writes == REPLICA_WRITES_FORWARD ||
                              engine->clients.session_count > 0))
        flags |= CMD_BLOCKING;
    /* Sentinel's promotion is a SLAVEOF, or the EXEC after one. */
    return state->is_replica ? flags | CMD_ADMIN | CMD_NOT_QUEUED : flags;
}

static void set_expiry_rule(struct engine *engine)
{
    const struct node_state *state = &engine->state;
    enum expiry_rule rule = state->may_write ? EXPIRY_DELETE : EXPIRY_HIDE;
    if (state->is_replica && engine->config->replica_expiry == REPLICA_EXPIRY_NAIVE)
        rule = EXPIRY_SERVE;
    /* A unit that was admitted finishes its writes, and a write must not meet a hidden key. */
    engine->rule_is_stale = engine->clients.current != NULL && !state->is_replica &&
                            engine->store->expiry_rule == EXPIRY_DELETE && rule != EXPIRY_DELETE;
    if (!engine->rule_is_stale)
        engine->store->expiry_rule = rule;
}

static unsigned holds_of(const struct node_state *state)
{
    return (state->reads == ACCESS_HELD) | (state->writes == ACCESS_HELD) << 1 |
           state->holds_messages << 2 | state->disk_is_behind << 3 | state->reads_are_fresh << 4;
}

void engine_refresh(struct engine *engine)
{
    struct node_state *state = &engine->state;
    struct replication *replication = &engine->sync.replication;
    unsigned earlier_holds = holds_of(state);

    state->pause = engine->client_pause.mode;
    if (engine->shutdown.in_progress && state->pause == PAUSE_NONE)
        state->pause = PAUSE_WRITE;
    replication->paused = state->pause != PAUSE_NONE;
    state->is_replica = replication->replica;
    state->reads = access_to_read(&engine->sync);
    state->reads_are_fresh =
        state->is_replica && engine->config->replica_reads == REPLICA_READS_FRESH &&
        (state->reads == ACCESS_GRANTED || state->reads == ACCESS_PRIMARY_IS_SILENT);
    state->writes = access_to_write(&engine->sync);
    state->holds_messages = replication_is_draining(replication);
    state->lacks_lease = replication_lacks_lease(replication);
    state->may_write = !state->is_replica && state->writes != ACCESS_HELD && !replication->paused &&
                       !state->lacks_lease;
    state->is_loading = engine->sync.loading;
    state->disk_has_failed = engine->persistence.refusal.len > 0;
    state->disk_is_behind = engine->persistence.holds_writers;
    state->is_copying_for_rdb = rdb_maker_is_copying(&engine->persistence.maker);

    engine->checked_flags = checked_flags_of(engine);
    engine->guarded_flags =
        engine->checked_flags | (state->reads_are_fresh ? CMD_READ | CMD_MAY_READ : 0);
    engine->detour_flags = engine->config->cluster_enabled ? CMD_ANY : engine->guarded_flags;
    set_expiry_rule(engine);
    if ((earlier_holds & ~holds_of(state)) != 0)
        clients_unpark(&engine->clients);
}

void engine_refresh_after_files(struct engine *engine)
{
    const struct node_state *state = &engine->state;
    const struct persistence *persistence = &engine->persistence;
    if (state->disk_has_failed != (persistence->refusal.len > 0) ||
        state->disk_is_behind != persistence->holds_writers ||
        state->is_copying_for_rdb != rdb_maker_is_copying(&persistence->maker))
        engine_refresh(engine);
}

void engine_take_time(struct engine *engine)
{
    int64_t now_us = sync_now_us(&engine->sync);
    engine->store->now_ms = now_us / US_PER_MS;
    engine->store->date_offset_ms = engine->sync.replication.clock.date_offset_ms;
    engine->state.date_us = now_us + engine->store->date_offset_ms * US_PER_MS;
}

void engine_read_time(struct engine *engine)
{
    struct node_state *state = &engine->state;
    struct instant now = engine->host.read_clocks(engine->host.context,
                                                  (struct instant){state->wall_us, state->now_us});
    state->wall_us = now.wall_us;
    state->now_us = now.monotonic_us;
    if (engine->turn_started_us == 0)
        engine->turn_started_us = state->now_us;
    /* The data's time stands still for a script, however long it runs. */
    if (state->busy != NULL)
        return;
    engine->time_is_stale = false;
    replication_set_time(&engine->sync.replication, now);
    engine_take_time(engine);
    engine_refresh(engine);
}

void engine_pause(struct engine *engine, enum pause_mode mode, int64_t until_us)
{
    struct client_pause *pause = &engine->client_pause;
    if (pause->mode == PAUSE_NONE || until_us > pause->until_us)
        pause->until_us = until_us;
    if (mode > pause->mode)
        pause->mode = mode;
    engine_refresh(engine);
}

void engine_unpause(struct engine *engine)
{
    engine->client_pause.mode = PAUSE_NONE;
    engine_refresh(engine);
    clients_unpark(&engine->clients);
}
