/* Joins a store to replication, without I/O: it records a primary's changes, applies a replica's,
 * sets the store's time and expiry rule, and decides which commands may run. */
#pragma once

#include "node/config/config.h"
#include "node/store/keyspace/store.h"
#include "node/sync/served.h"
#include "replication/replication.h"

#define ERR_NO_WHOLE_COPY "LOADING This replica has no whole copy of its primary's data yet"
#define ERR_RECOVERING "LOADING lapse is recovering its data from a replica"

/* What a command may do. */
enum sync_access {
    SYNC_READS = 1,
    SYNC_WRITES = 2,
    SYNC_PUBLISHES = 4,
    SYNC_MAY_WRITE = 8, /* a script, which cannot wait once it has begun */
};

enum sync_verdict {
    SYNC_RUN,
    SYNC_WAIT, /* ask again after the next tick */
    SYNC_REFUSE,
};

/* All but `log` may be NULL. Each is set by its user, with its own context. */
struct sync_hooks {
    void (*log)(void *context, bool warning, const char *text);
    void (*notify)(void *context, enum replication_event event);
    void (*refreshed)(void *context); /* `guarded` may have changed */
    void *context;

    /* A full copy is about to replace the data. Every feed on the log must be closed. */
    void (*before_replace)(void *context);
    void *before_replace_context;
};

struct sync {
    struct replication replication;
    struct store *store;
    struct config *config;
    struct sync_hooks hooks;

    struct store_observer observer;
    struct store *staging; /* while a full copy arrives */
    bool loading;          /* from files: replication does nothing meanwhile */
    bool applying;
    /* The offsets of the first and the last FLUSHALL that a snapshot has yet to hold, or 0. */
    uint64_t first_flush_offset;
    uint64_t last_flush_offset;
    enum replica_expiry logged_mode;
    unsigned guarded; /* the kinds of access that need a closer look */
    char refusal[160];

    struct served_sample served;
};

/* Starts in the role that the configuration gives. The seed must be unpredictable. */
void sync_init(struct sync *sync, struct store *store, struct config *config,
               struct sync_hooks hooks, struct instant now, uint64_t seed);
void sync_free(struct sync *sync);

/* Sets the store's time and expiry rule. Call it before each batch of commands or of expiry. */
void sync_set_time(struct sync *sync, struct instant now);
/* Brings the store's time and rule, and the gate, in line with replication's state. */
void sync_refresh(struct sync *sync);
/* The time that the store was last given, for TIME. */
int64_t sync_now_us(const struct sync *sync);
/* Seals the batch and does what is due; see replication_tick(). */
void sync_tick(struct sync *sync);

enum sync_verdict sync_admit_guarded(struct sync *sync, unsigned access);

/* Whether a command may run now. After SYNC_REFUSE, sync->refusal is the error to reply with. */
static inline enum sync_verdict sync_admit(struct sync *sync, unsigned access)
{
    return (sync->guarded & access) == 0 ? SYNC_RUN : sync_admit_guarded(sync, access);
}

/* A duration from a client or a directive, capped so that it can be added to a time. */
int64_t sync_duration_us(int64_t count, int64_t unit_us);

/* The replicas that count for min-replicas-to-write. */
size_t sync_good_replica_count(const struct sync *sync);
