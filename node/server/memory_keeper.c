#include "node/server/memory_keeper.h"

#include "node/clients/client_budget.h"
#include "node/clients/latency.h"
#include "node/store/keyspace/usage.h"
#include "proto/memory.h"

#include <sys/param.h>

enum {
    TICK_US = 100 * 1000,
    MINUTE_US = 60 * 1000 * 1000,
    SLICE_US = 400,
    SLICE_MAX_US = 10 * 1000,
    COMPACTED_BYTES_MIN = 512 << 10,
    /* The gaps that start a pass, as a share of the data: at maxmemory, and well below it. */
    TIGHT_GAP_SHARE = 32,
    LOOSE_GAP_SHARE = 8,
};

static void watch_excess(struct memory_keeper *keeper)
{
    const struct hub *hub = keeper->server->hub;
    size_t excess_bytes = memory_limit_excess_bytes(&keeper->limit);
    if (keeper->exceeded_since_us != 0)
        keeper->stats.exceeded_us += (uint64_t)(hub->now_us - keeper->last_tick_us);
    if (excess_bytes == 0)
        keeper->exceeded_since_us = 0;
    else if (keeper->exceeded_since_us == 0)
        keeper->exceeded_since_us = hub->now_us;

    bool is_replica = hub->config->replicaof.host[0] != '\0';
    if (excess_bytes == 0 || !is_replica || hub->now_us < keeper->next_warning_us ||
        reclaimer_pending(hub->store->reclaimer) > 0)
        return;
    keeper->next_warning_us = hub->now_us + MINUTE_US;
    log_warning(hub->log,
                "This replica holds %zu bytes more than its maxmemory. It keeps them, since only "
                "the primary evicts: raise the limit here, or lower it there",
                excess_bytes);
}

static void consider_compaction(struct memory_keeper *keeper)
{
    const struct hub *hub = keeper->server->hub;
    const struct store *store = hub->store;
    size_t bytes = heap_used_bytes(store->heap);
    /* What is moved while the data shrinks fast would soon be freed anyway. */
    bool is_shrinking =
        bytes + bytes / 64 < keeper->bytes_at_last_tick || reclaimer_pending(store->reclaimer) > 0;
    keeper->bytes_at_last_tick = bytes;
    if (!hub->config->activedefrag || is_shrinking)
        return;
    size_t limit_bytes = hub->config->maxmemory.bytes;
    bool is_tight = limit_bytes > 0 && heap_active_bytes(store->heap) > limit_bytes;
    size_t gap_bytes = bytes / (is_tight ? TIGHT_GAP_SHARE : LOOSE_GAP_SHARE);
    compaction_start_if_worth(&keeper->compactor, MAX(gap_bytes, COMPACTED_BYTES_MIN));
}

static void tick(struct memory_keeper *keeper)
{
    struct hub *hub = keeper->server->hub;
    watch_excess(keeper);
    consider_compaction(keeper);
    client_budget_review(hub);
    if (hub->now_us >= keeper->next_aging_us) {
        keeper->next_aging_us = hub->now_us + MINUTE_US;
        usage_age(hub->store->usage);
    }
    keeper->last_tick_us = hub->now_us;
}

static bool evict_some(struct memory_keeper *keeper)
{
    return memory_limit_step(&keeper->limit);
}

static bool compact_some(struct memory_keeper *keeper)
{
    return compaction_step(&keeper->compactor);
}

/* Takes steps for a time that grows with the clients' own, so that they cannot outrun it. Returns
 * how long it took, or 0 if there was nothing to do. */
static int64_t run_slice(struct memory_keeper *keeper, bool (*step)(struct memory_keeper *),
                         const char *latency_event)
{
    if (!step(keeper))
        return 0;
    int64_t slice_us = MIN(SLICE_US + keeper->server->client_work_us, SLICE_MAX_US);
    int64_t start_us = monotonic_now_us();
    int64_t spent_us = 1;
    while (spent_us < slice_us && step(keeper))
        spent_us = monotonic_now_us() - start_us + 1;
    latency_note(keeper->server->hub, latency_event, spent_us);
    return spent_us;
}

static int64_t work(void *context)
{
    struct memory_keeper *keeper = context;
    struct hub *hub = keeper->server->hub;
    client_budget_note_input(hub);
    if (hub->now_us >= keeper->last_tick_us + TICK_US)
        tick(keeper);
    if (run_slice(keeper, evict_some, "eviction-cycle") > 0)
        return WAKE_AT_ONCE;
    int64_t compaction_us = run_slice(keeper, compact_some, "active-defrag-cycle");
    keeper->stats.compaction_us += (uint64_t)compaction_us;
    return compaction_us > 0 ? WAKE_AT_ONCE : keeper->last_tick_us + TICK_US;
}

struct memory_keeper *memory_keeper_create(struct server *server)
{
    struct memory_keeper *keeper = memory_allocate(sizeof *keeper);
    *keeper = (struct memory_keeper){
        .server = server,
        .module = {.context = keeper, .work = work},
        .compactor = {.store = server->hub->store},
    };
    memory_limit_init(&keeper->limit, server->hub, server->config);
    server_add_module(server, &keeper->module);
    return keeper;
}

void memory_keeper_destroy(struct memory_keeper *keeper)
{
    memory_limit_free(&keeper->limit);
    compaction_free(&keeper->compactor);
    free(keeper);
}
