#include "node/admin/info/eviction.h"

#include "node/admin/common/info_text.h"

static void write_memory(void *context, struct buffer *text)
{
    const struct engine *engine = context;
    info_count(text, "maxmemory_excess", memory_limit_excess_bytes(&engine->memory_limit));
    info_count(text, "active_defrag_running",
               engine->memory_upkeep.compactor.phase != COMPACTION_IDLE);
    info_count(text, "lazyfreed_objects",
               reclaimer_freed_count(engine->store->reclaimer) -
                   engine->memory_upkeep.stats.earlier_freed);
}

static void write_stats(void *context, struct buffer *text)
{
    const struct engine *engine = context;
    const struct memory_stats *stats = &engine->memory_upkeep.stats;
    int64_t since_us = engine->memory_upkeep.exceeded_since_us;
    info_count(text, "evicted_keys", engine->store->stats.evicted);
    info_count(text, "evicted_clients", engine->clients.stats.evicted_clients);
    info_count(text, "total_eviction_exceeded_time", stats->exceeded_us / 1000);
    info_integer(text, "current_eviction_exceeded_time",
                 since_us != 0 ? (engine->state.now_us - since_us) / 1000 : 0);
    info_count(text, "replica_reads_counted", engine->store->stats.replica_reads);
    info_count(text, "active_defrag_hits",
               heap_relocated_count(engine->store->heap) - stats->earlier_relocations);
    info_count(text, "active_defrag_misses",
               heap_left_in_place_count(engine->store->heap) - stats->earlier_left_in_place);
    const struct store_stats *keys = &engine->store->stats;
    info_count(text, "active_defrag_key_hits", keys->compaction_moved_keys);
    info_count(text, "active_defrag_key_misses",
               keys->compaction_visited_keys - keys->compaction_moved_keys);
    info_count(text, "total_active_defrag_time", stats->compaction_us / 1000);
    const struct memory_upkeep *upkeep = &engine->memory_upkeep;
    info_integer(text, "current_active_defrag_time",
                 upkeep->compactor.phase != COMPACTION_IDLE
                     ? (engine->state.now_us - upkeep->compacting_since_us) / 1000
                     : 0);
}

void memory_add_to_admin(struct engine *engine, struct admin *admin)
{
    admin_add_info(admin, "memory", write_memory, engine);
    admin_add_info(admin, "stats", write_stats, engine);
}
