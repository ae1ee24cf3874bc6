#include "node/engine/cluster/cluster.h"

#include "proto/memory.h"

void cluster_create(struct engine *engine)
{
    engine->cluster = memory_zeroed(1, sizeof *engine->cluster);
    engine->cluster->follows_record = true;
}

void cluster_destroy(struct cluster *cluster)
{
    slot_map_free(&cluster->map);
    free(cluster);
}

int64_t cluster_tick(struct engine *engine)
{
    cluster_follow_directory(engine);
    return NEVER;
}
