/* Serves SYNC and PSYNC, so that Redis and Valkey can follow this node and redis-cli can take a
 * backup. It uses replication's links, and has no sockets or clock of its own. */
#pragma once

#include "node/migration/transfers.h"

struct redis_feeder {
    struct sync *sync;
    const struct log *log;
    struct consumer_list consumers;
    size_t consumer_count;
    struct transfers transfers;

    /* Open only while some consumer follows it, or may come back to it. */
    struct command_log commands;
    struct store_observer observer;
    uint64_t left_offset; /* the furthest that one who has left can have come */
    int64_t left_at_us;
    uint64_t asked_offset; /* the end of the last request for acknowledgements */
    int64_t pinged_at_us;  /* NEVER while nobody follows */
    size_t warned_count;
    bool has_seen_lapse_replica;
};

void redis_feeder_init(struct redis_feeder *feeder, struct sync *sync, struct rdb_maker *maker,
                       const struct log *log);
/* Drops its links. Before the maker is freed. */
void redis_feeder_free(struct redis_feeder *feeder);

/* NULL, or the error for a consumer that cannot be served now. */
const char *redis_feeder_refusal(const struct redis_feeder *feeder,
                                 const struct introduction *introduction);
/* Takes over a connection. `position` is NULL for SYNC, and has an empty id for "?". */
struct link *redis_feeder_accept(struct redis_feeder *feeder,
                                 const struct introduction *introduction,
                                 const struct redis_position *position);

/* Optional, after a command, transaction or script: spares it and the next a common MULTI. */
static inline void redis_feeder_end_unit(struct redis_feeder *feeder)
{
    if (feeder->commands.is_open)
        translator_end_unit(&feeder->commands.translator);
}

/* Call it after each tick of replication, before the links are written. */
void redis_feeder_tick(struct redis_feeder *feeder);

/* Whether this stream is the only one that the node's replicas have been getting. */
static inline bool redis_feeder_is_only_stream(const struct redis_feeder *feeder)
{
    return feeder->commands.is_open && !feeder->has_seen_lapse_replica;
}
