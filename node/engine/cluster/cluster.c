#include "node/engine/cluster/cluster.h"

#include "proto/memory.h"

#include <sys/param.h>

enum {
    DATABASE_CHECK_US = 100 * US_PER_MS
};

void cluster_create(struct engine *engine, uint64_t seed)
{
    struct cluster *cluster = engine->cluster = memory_zeroed(1, sizeof *cluster);
    cluster->follows_record = true;
    cluster->changed_at_us = engine->state.now_us;
    broadcast_init(&cluster->broadcast, engine, &cluster->map, seed);
}

void cluster_destroy(struct cluster *cluster)
{
    broadcast_free(&cluster->broadcast);
    slot_map_free(&cluster->map);
    free(cluster);
}

/* Such keys come from the files, or from a primary that is not yet in cluster mode. */
static void refuse_other_databases(struct engine *engine)
{
    const struct store *store = engine->store;
    for (unsigned i = 1; i < store->database_count && engine->phase == PHASE_SERVING; i++) {
        if (store->databases[i].keys.count == 0)
            continue;
        buffer_printf(&engine->load_error,
                      "Database %u has %zu keys, and a cluster has only database 0. Nothing is "
                      "deleted: start without cluster-enabled to move them",
                      i, store->databases[i].keys.count);
        engine->phase = PHASE_FAILED;
    }
}

int64_t cluster_tick(struct engine *engine)
{
    struct cluster *cluster = engine->cluster;
    if (!engine->config->cluster_enabled || engine->state.busy != NULL)
        return NEVER;
    if (engine->phase == PHASE_SERVING && engine->state.now_us >= cluster->check_databases_at_us) {
        cluster->check_databases_at_us = engine->state.now_us + DATABASE_CHECK_US;
        refuse_other_databases(engine);
    }
    int64_t broadcast_at_us = broadcast_tick(&cluster->broadcast);
    int64_t slots_at_us = cluster_review_slots(engine);
    return MIN(broadcast_at_us, slots_at_us);
}
