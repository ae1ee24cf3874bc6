#include "node/engine/moves/moves.h"

#include "node/engine/cluster/ownership.h"
#include "node/store/keyspace/slot_sweep.h"
#include "proto/memory.h"

#include <sys/param.h>

enum {
    /* Clients' writes are acknowledged behind the sweep's deletions, so it keeps only so far ahead
     * of the replicas. */
    SWEEP_AHEAD_BYTES = 128 << 10,
};

void moves_create(struct engine *engine)
{
    struct moves *moves = engine->moves = memory_zeroed(1, sizeof *moves);
    moves->export.engine = moves->assignments.engine = engine;
    moves->published.slots_version = UINT64_MAX;
    imports_init(&moves->imports, engine);
}

void moves_destroy(struct moves *moves)
{
    export_free(&moves->export);
    imports_free(&moves->imports);
    free(moves);
}

static struct slot_causes causes_of(const struct engine *engine)
{
    return (struct slot_causes){engine->store->slots_version, records_own_revision(engine),
                                engine->directory.change_count};
}

static bool are_current(struct slot_causes causes, const struct engine *engine)
{
    return causes.slots_version == engine->store->slots_version &&
           causes.revision == records_own_revision(engine) &&
           causes.directory_change_count == engine->directory.change_count;
}

/* A slot is served only while both the data and the record have it. */
static void publish(struct engine *engine)
{
    const struct slot_state *state = store_slot_state(engine->store);
    struct slot_set served = {0};
    struct slot_set held = {0};
    engine->moves->published = causes_of(engine);
    if (reconcile_knows_data(engine)) {
        served = state->owned;
        slot_set_intersect(&served, &records_own(engine)->slots);
        held = state->leaving.slots;
        slot_set_intersect(&held, &served);
        if (state->has_arrived)
            slot_set_add(&held, &state->arriving.slots);
    }
    cluster_set_slots(engine, &served, &held);
}

static void reconcile_if_due(struct engine *engine)
{
    struct moves *moves = engine->moves;
    /* While slots are frozen, the end of a move is a cause too. */
    if ((are_current(moves->reconciled, engine) && !engine->store->has_frozen_slots) ||
        !records_let_write(engine) || records_is_writing(engine))
        return;
    bool is_done = reconcile(&moves->reconciler, engine, &moves->export, &moves->imports);
    moves->reconciled = is_done ? causes_of(engine) : (struct slot_causes){0};
}

static void check_replica_if_due(struct engine *engine)
{
    if (engine->moves->checked_revision == records_own_revision(engine) ||
        records_own(engine) == NULL || records_name_this_node(engine))
        return;
    engine->moves->checked_revision = records_own_revision(engine);
    reconcile_check_replica(engine);
}

void moves_review(struct engine *engine)
{
    struct moves *moves = engine->moves;
    if (engine->phase != PHASE_SERVING)
        return;
    check_replica_if_due(engine);
    imports_review(&moves->imports);
    if (!engine->config->cluster_enabled) {
        if (engine->store->slots != NULL && store_slot_state(engine->store)->cluster_id != 0)
            reconcile_leave_cluster(engine);
        return;
    }
    export_review(&moves->export);
    reconcile_if_due(engine);
    if (moves->export.phase == EXPORT_LEAVING)
        export_review(&moves->export);
}

void moves_publish(struct engine *engine)
{
    if (!engine->config->cluster_enabled)
        return;
    if (!are_current(engine->moves->published, engine))
        publish(engine);
    assignments_review(&engine->moves->assignments);
}

static bool sweep(struct engine *engine)
{
    struct replication *replication = &engine->sync.replication;
    uint64_t end = replication->log.end;
    if (!engine->store->has_frozen_slots || !records_let_write(engine) ||
        !reconcile_knows_data(engine) || engine->persistence.set_aside.is_requested ||
        !records_is_in_sync_to(engine, end - MIN(end, SWEEP_AHEAD_BYTES)) ||
        !slot_sweep_step(engine->store))
        return false;
    replication_request_acks(replication);
    return true;
}

bool moves_step(struct engine *engine)
{
    struct moves *moves = engine->moves;
    if (!engine->config->cluster_enabled)
        return false;
    bool has_more = export_step(&moves->export);
    has_more |= imports_step(&moves->imports);
    return sweep(engine) || has_more;
}

bool moves_flush(struct engine *engine)
{
    struct moves *moves = engine->moves;
    bool has_sent = move_link_keep_alive(&moves->export.link);
    return imports_answer(&moves->imports) || has_sent;
}
