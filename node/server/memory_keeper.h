/* The loop's work on memory: eviction in slices, compaction, and watching the limits. */
#pragma once

#include "node/clients/memory_limit.h"
#include "node/server/server.h"
#include "node/store/keyspace/compaction.h"

struct memory_stats {
    uint64_t exceeded_us; /* above maxmemory */
    uint64_t compaction_us;
    uint64_t earlier_relocations; /* the heap's count when these were reset */
};

struct memory_keeper {
    struct server *server;
    struct server_module module;
    struct memory_limit limit;
    struct compactor compactor;

    int64_t last_tick_us;
    size_t bytes_at_last_tick;
    int64_t exceeded_since_us; /* 0 while within maxmemory */
    int64_t next_warning_us;
    int64_t next_aging_us;
    struct memory_stats stats;
};

/* Call after the modules whose gates turn writes away. */
struct memory_keeper *memory_keeper_create(struct server *server);
void memory_keeper_destroy(struct memory_keeper *keeper);
