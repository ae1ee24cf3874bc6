/* All the clients of one node, and what they share. No I/O and no clock. */
#pragma once

#include "node/clients/client.h"
#include "node/config/log.h"
#include "node/store/keyspace/store.h"
#include "node/types/call/call.h"
#include "node/types/containers/ordered.h"

/* What only the process around the hub can do. */
struct hub_host {
    void *context;
    int64_t (*read_clock_ns)(void *context); /* monotonic */
    /* Sets now_us, wall_us, and the store's time and rule. Never called inside a command. */
    void (*set_time)(void *context);
    /* Serves other clients for a moment, while hub->busy is set. */
    void (*serve_while_busy)(void *context);
    /* Sends a string as the client's next reply, from where it lies. False if it cannot now. */
    bool (*send_string)(void *context, struct client *client, struct slice string);
};

enum verdict {
    VERDICT_RUN,
    VERDICT_REFUSE, /* the gate has written an error to call->reply */
    VERDICT_PARK,   /* asked again after hub_unpark; inside a script it means run */
};

/* How another module has a say in commands. Each function is optional. */
struct gate {
    void *context;
    /* admit sees only commands with one of these flags. The owner may change them at any time. */
    unsigned concerns;
    /* Asked when a command arrives, also to be queued; for EXEC, with the flags of what it holds;
     * and for each command of a script. */
    enum verdict (*admit)(void *context, struct call *call, unsigned flags);
    /* A command, transaction or script has changed data, or has run a write that found nothing to
     * change: its reply vouches for the data too. The reply starts at that position. */
    void (*after_write)(void *context, struct client *client, uint64_t reply_position);
    void (*on_release)(void *context, struct client *client);
    struct gate *next;
};

enum pause_mode {
    PAUSE_NONE,
    PAUSE_WRITE,
    PAUSE_ALL
};

struct hub_stats {
    uint64_t commands;
    uint64_t error_replies;
    uint64_t connections;
    uint64_t rejected_connections;
    uint64_t input_bytes;
    uint64_t output_bytes;
    uint64_t reads;
    uint64_t writes;
    uint64_t output_limit_closes;
    uint64_t input_limit_closes;
    uint64_t evicted_clients;
};

struct error_count {
    char code[24];
    uint64_t count;
};

TAILQ_HEAD(client_list, client);

struct hub {
    struct store *store;
    const struct config *config;
    const struct log *log;
    struct hub_host host;
    struct call_host call_host;
    int64_t now_us; /* monotonic */
    int64_t wall_us;
    bool time_is_stale; /* a long command has run since the time was set */

    struct gate *gates;
    struct client *current; /* whose command is running */
    size_t push_mark;       /* where the message that is being pushed starts */
    uint64_t write_count;   /* of commands with CMD_WRITE that have run */
    /* While a script runs too long: the error for commands without CMD_BUSY. The script's changes
     * are unfinished then, so nothing may be sent, applied, expired or evicted. */
    const char *busy;
    bool batch_abandoned; /* the requests after the current one are no longer valid */
    enum pause_mode pause_mode;
    int64_t pause_until_us;

    struct client_list clients;
    struct client_list attention;
    size_t client_count;
    size_t parked_count;
    uint64_t last_client_id;
    size_t charged_bytes; /* of all clients: see client_budget.h */
    uint64_t reviewed_input_bytes;

    struct heap *heap;           /* for the names in topics, tracking and timed_waits */
    struct reclaimer *reclaimer; /* of that heap */
    struct store_observer observer;
    struct topics watched_keys;
    struct topics awaited_keys;
    struct topics channels[CHANNEL_KINDS];
    struct buffer ready_keys;   /* awaited keys that have changed */
    bool has_parked_blocked;    /* a blocked command was woken, and had to wait on */
    struct ordered timed_waits; /* soonest first */
    uint64_t last_wait_serial;
    size_t waiting_count;
    size_t last_receiver_count; /* of the last CHANGE_PUBLISH */

    struct buffer noted_expiries; /* for expired-stream */
    bool is_losing_expiries;

    int64_t next_http_warning_us;

    struct hub_stats stats;
    struct buffer error_counts; /* struct error_count */

    struct acl *acl;
    struct tracking *tracking;
    struct slowlog *slowlog;
    struct monitors *monitors;
    struct latency *latency;

    struct command_table commands;
};

struct hub *hub_create(struct store *store, const struct config *config, const struct log *log);
/* Every client must have been released. */
void hub_destroy(struct hub *hub);
/* Gates are asked in the order added, and stay the caller's. */
void hub_add_gate(struct hub *hub, struct gate *gate);
void hub_remove_gate(struct hub *hub, struct gate *gate);

/* A pause only ever gets longer and stricter, until hub_unpause. */
void hub_pause(struct hub *hub, enum pause_mode mode, int64_t until_us);
void hub_unpause(struct hub *hub);
/* Lets every parked client try again. */
void hub_unpark(struct hub *hub);
/* Ends the pause and the waits that are due. Returns when to call again, or INT64_MAX. */
int64_t hub_run_timers(struct hub *hub);

/* A short step of freeing what was deleted, from the data or from the clients' tables, and then, if
 * asked to trim, of giving empty pages back. True if work remains. */
bool hub_free_memory(struct hub *hub, bool trims);

/* Counts an error reply that starts at text. Dispatch does so for what a handler replies. */
void hub_count_error(struct hub *hub, struct slice text);
void hub_reset_stats(struct hub *hub);
