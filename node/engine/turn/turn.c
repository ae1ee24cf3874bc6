#include "node/engine/turn/turn.h"

#include "node/engine/cluster/cluster.h"
#include "node/engine/commands/dispatch.h"
#include "node/engine/coordination/coordination.h"
#include "node/engine/forwarding/forwarding.h"
#include "node/engine/turn/background.h"
#include "node/engine/turn/flush.h"
#include "node/engine/turn/loading.h"
#include "node/engine/turn/shutdown.h"

#include <sys/param.h>

/* Ends the pause and the waits that are due. Returns when the next is. */
static int64_t run_timers(struct engine *engine)
{
    const struct client_pause *pause = &engine->client_pause;
    if (pause->mode != PAUSE_NONE && engine->state.now_us >= pause->until_us)
        engine_unpause(engine);
    int64_t cluster_at_us = cluster_tick(engine);
    /* A command whose key is ready is served, and does not time out. */
    dispatch_blocked(engine);
    int64_t next_us = wait_run_timeouts(&engine->clients);
    next_us = MIN(next_us, cluster_at_us);
    return pause->mode != PAUSE_NONE ? MIN(next_us, pause->until_us) : next_us;
}

/* By the clock as it was last read, so that this costs no reading of its own. */
static void count_turn(struct engine *engine)
{
    struct turn_stats *stats = &engine->turn_stats;
    stats->count++;
    stats->total_us +=
        (uint64_t)MAX(engine->state.now_us - engine->turn_started_us, engine->client_work_us);
    stats->client_work_us += (uint64_t)engine->client_work_us;
    engine->client_work_us = 0;
}

int64_t engine_end_turn(struct engine *engine)
{
    forwarding_run(engine->forwarding);
    engine_flush(engine);
    engine_read_time(engine);
    loading_work(engine);
    int64_t background_at_us = background_work(engine);
    int64_t timers_at_us = run_timers(engine);
    int64_t shutdown_at_us = shutdown_work(engine);
    count_turn(engine);
    engine_flush(engine);
    engine->turn_started_us = 0;

    replication_end_turn(&engine->sync.replication);
    /* Clients that the last flush has resumed may have left work behind. */
    if (engine->phase == PHASE_LOADING || dispatch_has_blocked_to_serve(engine))
        return 0;
    int64_t data_at_us =
        MIN(engine->sync.replication.wake_at_us, engine->persistence.recorder.wake_at_us);
    data_at_us = MIN(data_at_us, coordination_wake_at_us(engine));
    return MIN(MIN(background_at_us, timers_at_us), MIN(shutdown_at_us, data_at_us));
}
