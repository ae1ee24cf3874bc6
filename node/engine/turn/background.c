#include "node/engine/turn/background.h"

#include "node/clients/client/budget.h"
#include "node/clients/client/output.h"
#include "node/clients/diagnostics/latency.h"
#include "node/engine/moves/moves.h"

#include <sys/param.h>

enum {
    TICK_US = 100 * 1000,
    TICKS_PER_SECOND = 10,
    BUDGET_MIN_US = 200,
    BUDGET_MAX_US = 20 * 1000,
    RECLAIM_STEPS = 512,
};

static bool has_idled_out(const struct client *client)
{
    const struct clients *clients = client->clients;
    int64_t timeout_us = (int64_t)clients->config->timeout_seconds * 1000000;
    return timeout_us > 0 && clients->state->now_us - client->active_at_us > timeout_us &&
           client->state != CLIENT_WAITING && client->state != CLIENT_PARKED &&
           client->state != CLIENT_FORWARDING && !client->is_session &&
           !client_is_subscribed(client) && !client->is_monitor;
}

static void check_clients(struct clients *clients)
{
    struct client *client;
    TAILQ_FOREACH (client, &clients->all, in_all) {
        if (client->is_transferring && atomic_exchange(&client->is_transferring, false))
            client->active_at_us = clients->state->now_us;
        if (has_idled_out(client))
            client_close(client);
        else if (client->over_soft_limit_since_us != 0)
            client_enforce_output_limit(client);
    }
}

static void tick(struct engine *engine)
{
    struct background *background = &engine->background;
    background->next_tick_us = engine->state.now_us + TICK_US;
    background->is_trimming = true;
    memory_upkeep_tick(&engine->memory_upkeep);
    clients_review_pacing(&engine->clients);
    if (++background->tick_count % TICKS_PER_SECOND == 0)
        check_clients(&engine->clients);
}

/* Each of these takes a short step, and returns false if nothing is left to do. */

static bool expire(struct engine *engine)
{
    bool has_worked = expirer_step(&engine->expirer);
    expired_stream_write(&engine->expired_stream);
    return has_worked;
}

bool background_free_memory(struct engine *engine)
{
    if (reclaimer_run(engine->store->reclaimer, RECLAIM_STEPS) ||
        reclaimer_run(engine->clients.reclaimer, RECLAIM_STEPS))
        return true;
    bool *is_trimming = &engine->background.is_trimming;
    *is_trimming =
        *is_trimming && (heap_trim(engine->store->heap) || heap_trim(engine->clients.heap));
    return *is_trimming;
}

static bool evict(struct engine *engine)
{
    return memory_limit_step(&engine->memory_limit);
}

static bool copy_for_files(struct engine *engine)
{
    bool has_more = !engine->state.is_loading && persistence_step(&engine->persistence);
    expired_stream_write(&engine->expired_stream);
    return has_more;
}

static bool compact(struct engine *engine)
{
    return compaction_step(&engine->memory_upkeep.compactor);
}

enum task {
    TASK_EXPIRE,
    TASK_FREE,
    TASK_EVICT,
    TASK_FILES,
    TASK_COMPACT,
    TASK_MOVE,
    TASK_COUNT
};

static const struct {
    bool (*step)(struct engine *engine);
    int64_t weight; /* it gets at most the budget divided by this */
    const char *latency_event;
} TASKS[TASK_COUNT] = {
    [TASK_EXPIRE] = {expire, 1, "expire-cycle"},
    [TASK_FREE] = {background_free_memory, 1, NULL},
    [TASK_EVICT] = {evict, 2, "eviction-cycle"},
    [TASK_FILES] = {copy_for_files, 2, NULL},
    [TASK_COMPACT] = {compact, 2, "active-defrag-cycle"},
    [TASK_MOVE] = {moves_step, 2, "slot-move-cycle"},
};

struct turn {
    int64_t clock_ns;
    bool has_work[TASK_COUNT];
    int64_t spent_ns[TASK_COUNT];
};

static void take_step(struct engine *engine, struct turn *turn, enum task task)
{
    turn->has_work[task] = TASKS[task].step(engine);
    /* An idle turn reads no clock. */
    if (!turn->has_work[task] && turn->spent_ns[task] == 0)
        return;
    int64_t start_ns = turn->clock_ns;
    turn->clock_ns = engine_clock_ns(engine);
    turn->spent_ns[task] += MAX(turn->clock_ns - start_ns, 1);
}

/* The one that has had least of its share, or TASK_COUNT. */
static enum task next_task(const struct turn *turn, int64_t budget_ns)
{
    enum task next = TASK_COUNT;
    int64_t least_ns = budget_ns;
    for (enum task task = 0; task < TASK_COUNT; task++) {
        int64_t weighted_ns = turn->spent_ns[task] * TASKS[task].weight;
        if (turn->has_work[task] && weighted_ns < least_ns) {
            next = task;
            least_ns = weighted_ns;
        }
    }
    return next;
}

/* True if work remains. */
static bool account(struct engine *engine, const struct turn *turn)
{
    bool has_work = false;
    for (enum task task = 0; task < TASK_COUNT; task++) {
        has_work |= turn->has_work[task];
        if (turn->spent_ns[task] > 0 && TASKS[task].latency_event != NULL)
            latency_note(engine->latency, TASKS[task].latency_event, turn->spent_ns[task] / 1000);
    }
    if (turn->spent_ns[TASK_EXPIRE] > 0)
        expirer_account(&engine->expirer, turn->spent_ns[TASK_EXPIRE] / 1000);
    engine->memory_upkeep.stats.compaction_us += (uint64_t)turn->spent_ns[TASK_COMPACT] / 1000;
    return has_work;
}

int64_t background_work(struct engine *engine)
{
    client_budget_note_input(&engine->clients);
    if (engine->state.now_us >= engine->background.next_tick_us)
        tick(engine);
    /* Clients make this work, so it gets time by theirs and cannot fall behind for good. */
    int64_t budget_ns = MIN(BUDGET_MIN_US + 2 * engine->client_work_us, BUDGET_MAX_US) * 1000;
    struct turn turn = {.clock_ns = engine->state.now_us * 1000};
    int64_t until_ns = turn.clock_ns + budget_ns;
    for (enum task task = 0; task < TASK_COUNT; task++)
        take_step(engine, &turn, task);
    for (enum task task;
         turn.clock_ns < until_ns && (task = next_task(&turn, budget_ns)) != TASK_COUNT;)
        take_step(engine, &turn, task);
    if (account(engine, &turn))
        return 0;
    return MIN(expirer_due_at_us(&engine->expirer), engine->background.next_tick_us);
}
