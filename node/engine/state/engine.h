/* A node: its state, and the parts that act on it. No I/O and no clock: those are its host's. */
#pragma once

#include "node/clients/diagnostics/call_log.h"
#include "node/clients/diagnostics/hotkeys.h"
#include "node/clients/keys/blocking.h"
#include "node/clients/keys/expired_stream.h"
#include "node/clients/keys/key_locks.h"
#include "node/clients/pubsub/pubsub.h"
#include "node/engine/memory/expirer.h"
#include "node/engine/memory/upkeep.h"
#include "node/engine/replies/confirmations.h"
#include "node/migration/feeder.h"
#include "node/scripting/host.h"
#include "replication/membership/membership.h"

/* What only the process around the engine can do. The server is one host, the simulation another.
 */
struct engine_host {
    void *context;
    struct disk *disk;
    struct coordinator coordinator; /* started at the end of the first turn with one configured */
    struct instant (*read_clocks)(void *context, struct instant last);
    int64_t (*read_clock_ns)(void *context); /* monotonic, to time work by */
    /* Writes what the replication links have to send, and releases those that were dropped. */
    void (*send_to_links)(void *context);
    /* Writes, closes or resumes each client that needs attention. */
    void (*send_replies)(void *context);
    /* Serves other clients for a moment, while state.busy is set. */
    void (*serve_while_busy)(void *context);
    /* Sends a string as the client's next reply, from where it lies. False if it cannot now. */
    bool (*send_string)(void *context, struct client *client, struct slice string);
    /* Takes over the client's connection for the link, once its replies are written. */
    void (*adopt_link)(void *context, struct client *client, struct link *link);
};

enum engine_phase {
    PHASE_LOADING,
    PHASE_SERVING,
    PHASE_STOPPED,
    PHASE_FAILED, /* to load */
};

struct role_change {
    uint64_t demoter_id;   /* the client that ordered the last one, or 0 */
    int64_t dismiss_at_us; /* when to close those who came back after a demotion, or NEVER */
    bool sentinel_is_parked;
};

struct fresh_read_stats {
    uint64_t served;
    uint64_t timed_out;
};

struct fresh_reads {
    struct client_list held; /* oldest first */
    size_t held_count;
    uint64_t answered; /* the last question whose answer has been taken in */
    struct fresh_read_stats stats;
};

struct coordination {
    struct coordinator_listener listener; /* all zeroes until the coordinator is started */
    LIST_HEAD(, order) orders;
    struct buffer logged_trouble;
    int64_t look_at_us; /* for new trouble */
    int64_t leaving_since_us;
};

struct client_pause {
    enum pause_mode mode;
    int64_t until_us;
};

struct shutdown {
    bool in_progress;
    unsigned flags;
    int64_t until_us;
};

struct background {
    int64_t next_tick_us;
    unsigned tick_count;
    bool is_trimming;
};

struct turn_stats {
    uint64_t count;
    uint64_t total_us;
    uint64_t client_work_us;
};

struct engine {
    struct node_state state;
    unsigned detour_flags;  /* the guarded flags; in a cluster all, since slots are checked too */
    unsigned guarded_flags; /* the state lets any command run that has none of these */
    unsigned checked_flags; /* likewise, but for the wait of a fresh read */
    bool time_is_stale;     /* a long command has run since the clocks were read */
    bool rule_is_stale;     /* the store keeps its expiry rule until the running unit ends */
    bool batch_abandoned;   /* the requests after the current one are no longer valid */
    bool watches_calls;     /* for MONITOR or the like; see execution_refresh */
    size_t unlogged_request_len; /* the longest that COMMANDLOG passes by */
    size_t unlogged_reply_len;
    uint64_t write_count; /* of commands with CMD_WRITE that have run */
    struct store *store;
    struct config *config;
    struct log *log;
    struct engine_host host;
    struct call_host call_host;

    struct clients clients;
    struct store_observer observer;
    struct topics watched_keys;
    struct blocking blocking;
    struct pubsub pubsub;
    struct expiry_notes expired_stream;
    struct key_locks key_locks;
    struct acl *acl;
    struct tracking *tracking;
    struct call_log call_logs[CALL_LOG_KINDS];
    struct hotkeys hotkeys;
    struct monitors *monitors;
    struct latency *latency;
    int64_t next_http_warning_us;

    struct script_host script_host;
    struct scripting *scripting;
    struct sync sync;
    struct redis_follower *redis_follower;
    struct redis_feeder redis_feeder;
    struct persistence persistence;
    struct upload *upload; /* while a client sends a backup */
    struct confirmations confirmations;
    struct role_change role_change;
    struct forwarding *forwarding;
    void (*forward)(struct call *call); /* takes one with VERDICT_FORWARD */
    struct fresh_reads fresh_reads;
    struct directory directory;
    struct membership *membership; /* NULL without a coordinator */
    struct coordination coordination;
    struct cluster *cluster;
    struct moves *moves;

    struct memory_limit memory_limit;
    struct memory_upkeep memory_upkeep;
    struct expirer expirer;

    enum engine_phase phase;
    struct buffer load_error;
    int64_t client_work_us;        /* spent on requests in this turn; the host adds to it */
    uint64_t flushed_change_count; /* the store's, when changes were last sent */
    int64_t turn_started_us;       /* when it first read the clock, or 0 */
    struct turn_stats turn_stats;
    struct background background;
    struct client_pause client_pause;
    struct shutdown shutdown;

    struct command_table commands;
};

static inline int64_t engine_clock_ns(const struct engine *engine)
{
    return engine->host.read_clock_ns(engine->host.context);
}

/* Reads the clocks, and refreshes the state. An event handler calls this first; a command never. */
void engine_read_time(struct engine *engine);
/* Gives the store the time of the cluster's clock, which a change of role can move. */
void engine_take_time(struct engine *engine);
/* Works out what the node may do now, and lets parked clients try again once nothing holds them. */
void engine_refresh(struct engine *engine);
/* The same at less cost, where only the files have worked since. */
void engine_refresh_after_files(struct engine *engine);

/* CLIENT PAUSE. It only ever gets longer and stricter, until engine_unpause. */
void engine_pause(struct engine *engine, enum pause_mode mode, int64_t until_us);
void engine_unpause(struct engine *engine);
