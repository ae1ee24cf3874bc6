/* Joins a store to replication, without I/O: it records a primary's changes and applies a
 * replica's. */
#pragma once

#include "node/config/log.h"
#include "node/store/keyspace/store.h"
#include "node/sync/served.h"
#include "replication/replication.h"

#define ERR_NO_WHOLE_COPY "LOADING This replica has no whole copy of its primary's data yet"
#define ERR_RECOVERING "LOADING lapse is recovering its data from a replica"

struct sync_listener {
    void *context;
    void (*on_event)(void *context, enum replication_event event);
    /* A full copy is about to replace the data. Every feed on the log must be closed. */
    void (*before_replace)(void *context);
};

struct sync {
    struct replication replication;
    struct store *store;
    struct config *config;
    const struct log *log;
    struct sync_listener listener;

    struct store_observer observer;
    struct store *staging; /* while a full copy arrives */
    bool loading;          /* from files: replication does nothing meanwhile */
    bool applying;
    /* The offsets of the first and the last FLUSHALL that a snapshot has yet to hold, or 0. */
    uint64_t first_flush_offset;
    uint64_t last_flush_offset;
    enum replica_expiry logged_mode;

    struct served_sample served;
};

/* Starts in the role that the configuration gives. The seed must be unpredictable. */
void sync_init(struct sync *sync, struct store *store, struct config *config, const struct log *log,
               struct sync_listener listener, struct instant now, uint64_t seed);
void sync_free(struct sync *sync);

/* The time of the data, as of the last replication_set_time(). */
int64_t sync_now_us(const struct sync *sync);
/* Seals the batch and does what is due; see replication_tick(). */
void sync_tick(struct sync *sync);

/* A duration from a client or a directive, capped so that it can be added to a time. */
int64_t sync_duration_us(int64_t count, int64_t unit_us);

/* The replicas that count for min-replicas-to-write. */
size_t sync_good_replica_count(const struct sync *sync);
