/* The event loop of a node. A turn reads from the ready connections, runs their requests, lets the
 * modules send the changes, writes the replies, and then does a slice of background work. */
#pragma once

#include "node/clients/hub.h"

#include <ev.h>

#define WAKE_NEVER INT64_MAX
#define WAKE_AT_ONCE 0

/* A part of the node that the loop drives. Each function is optional. While hub->busy is set, none
 * is called. */
struct server_module {
    void *context;
    /* The hub's clocks are fresh. */
    void (*set_time)(void *context);
    /* Replies are about to be written. Called often, also when there is nothing to send. */
    void (*before_replies)(void *context);
    /* A short slice of work, once a turn. Returns the hub->now_us at which it wants a turn. */
    int64_t (*work)(void *context);
    /* During a shutdown, with writes paused: false while it is worth waiting, for replicas say. */
    bool (*is_drained)(void *context);
    /* The last act. False, with a log line, calls the shutdown off unless it is forced. */
    bool (*before_exit)(void *context, unsigned shutdown_flags);
    struct server_module *next;
};

struct server {
    struct ev_loop *loop;
    struct hub *hub;
    struct config *config;
    const struct log *log;
    int64_t started_at_us;
    int64_t client_work_us;   /* spent on requests in this turn */
    int64_t flush_at_work_us; /* when that reaches this, unless it is 0 */
    uint64_t flushed_change_count;

    struct server_module *modules;
    struct listeners *listeners;
    struct tls *tls;
    struct io_threads *io_threads;
    struct request_batch *running_batch;
    struct client *busy_marker; /* if set, those before it in hub->attention must wait */
    struct upkeep *upkeep;
    struct shutdown *shutdown;
    ev_prepare end_of_turn;
    ev_timer wake;
    ev_idle stay_awake;
    int64_t wake_at_us;
};

struct server *server_create(struct hub *hub, struct config *config);
/* Closes every connection. */
void server_destroy(struct server *server);
/* Modules are called in the order added, and stay the caller's. */
void server_add_module(struct server *server, struct server_module *module);
/* Returns after a shutdown. */
void server_run(struct server *server);

/* Reads the clocks. An event handler calls this before it uses the hub's or the store's time. */
void server_set_time(struct server *server);
/* Asks for a turn by that hub->now_us, for a module that learns of the need after its `work`. */
void server_wake_by(struct server *server, int64_t wake_us);
/* Hands the changes so far to the modules, and then the replies to the sockets. */
void server_flush(struct server *server);
int64_t monotonic_now_us(void);
