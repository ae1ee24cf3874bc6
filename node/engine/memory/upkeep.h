/* Watches the memory ten times a second: the excess over maxmemory, gaps, and clients' buffers. */
#pragma once

#include "node/engine/memory/limit.h"
#include "node/store/keyspace/compaction.h"

struct memory_stats {
    uint64_t exceeded_us; /* above maxmemory */
    uint64_t compaction_us;
    /* The counts of the heap and the reclaimer when these were reset. */
    uint64_t earlier_relocations;
    uint64_t earlier_left_in_place;
    uint64_t earlier_freed;
};

struct memory_upkeep {
    const struct memory_limit *limit;
    struct compactor compactor;

    int64_t last_tick_us;
    size_t bytes_at_last_tick;
    int64_t exceeded_since_us;   /* 0 while within maxmemory */
    int64_t compacting_since_us; /* while the compactor runs */
    int64_t next_warning_us;
    int64_t next_aging_us;
    struct memory_stats stats;
};

void memory_upkeep_tick(struct memory_upkeep *upkeep);
