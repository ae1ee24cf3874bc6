#include "node/engine/memory/upkeep.h"

#include "node/clients/client/budget.h"
#include "node/store/keyspace/usage.h"

#include <sys/param.h>

enum {
    MINUTE_US = 60 * 1000 * 1000,
    COMPACTED_BYTES_MIN = 512 << 10,
    /* The gaps that start a pass, as a share of the data: at maxmemory, and well below it. */
    TIGHT_GAP_SHARE = 32,
    LOOSE_GAP_SHARE = 8,
};

static void watch_excess(struct memory_upkeep *upkeep)
{
    const struct clients *clients = upkeep->limit->clients;
    size_t excess_bytes = memory_limit_excess_bytes(upkeep->limit);
    if (upkeep->exceeded_since_us != 0)
        upkeep->stats.exceeded_us += (uint64_t)(clients->state->now_us - upkeep->last_tick_us);
    if (excess_bytes == 0)
        upkeep->exceeded_since_us = 0;
    else if (upkeep->exceeded_since_us == 0)
        upkeep->exceeded_since_us = clients->state->now_us;

    if (excess_bytes == 0 || !clients->state->is_replica ||
        clients->state->now_us < upkeep->next_warning_us ||
        reclaimer_pending(clients->store->reclaimer) > 0)
        return;
    upkeep->next_warning_us = clients->state->now_us + MINUTE_US;
    log_warning(clients->log,
                "This replica holds %zu bytes more than its maxmemory. It keeps them, since only "
                "the primary evicts: raise the limit here, or lower it there",
                excess_bytes);
}

static void consider_compaction(struct memory_upkeep *upkeep)
{
    const struct clients *clients = upkeep->limit->clients;
    const struct store *store = clients->store;
    size_t bytes = heap_used_bytes(store->heap);
    /* What is moved while the data shrinks fast would soon be freed anyway. */
    bool is_shrinking =
        bytes + bytes / 64 < upkeep->bytes_at_last_tick || reclaimer_pending(store->reclaimer) > 0;
    upkeep->bytes_at_last_tick = bytes;
    if (!clients->config->activedefrag || is_shrinking)
        return;
    size_t limit_bytes = clients->config->maxmemory.bytes;
    bool is_tight = limit_bytes > 0 && heap_active_bytes(store->heap) > limit_bytes;
    size_t gap_bytes = bytes / (is_tight ? TIGHT_GAP_SHARE : LOOSE_GAP_SHARE);
    if (upkeep->compactor.phase == COMPACTION_IDLE)
        upkeep->compacting_since_us = clients->state->now_us;
    compaction_start_if_worth(&upkeep->compactor, MAX(gap_bytes, COMPACTED_BYTES_MIN));
}

void memory_upkeep_tick(struct memory_upkeep *upkeep)
{
    struct clients *clients = upkeep->limit->clients;
    watch_excess(upkeep);
    consider_compaction(upkeep);
    client_budget_review(clients);
    if (clients->state->now_us >= upkeep->next_aging_us) {
        upkeep->next_aging_us = clients->state->now_us + MINUTE_US;
        usage_age(clients->store->usage);
    }
    upkeep->last_tick_us = clients->state->now_us;
}
