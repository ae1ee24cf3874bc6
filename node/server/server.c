#include "node/server/server.h"

#include "node/clients/blocking.h"
#include "node/server/clocks.h"
#include "node/server/connections/connection.h"
#include "node/server/connections/io_threads.h"
#include "node/server/connections/listeners.h"
#include "node/server/shutdown.h"
#include "node/server/sockets/tls.h"
#include "node/server/upkeep.h"
#include "proto/memory.h"

#include <time.h>

static int64_t read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static int64_t read_us(clockid_t clock)
{
    return read_ns(clock) / 1000;
}

int64_t monotonic_now_us(void)
{
    return read_us(CLOCK_MONOTONIC);
}

void server_set_time(struct server *server)
{
    struct hub *hub = server->hub;
    struct instant now = clocks_read(read_us, (struct instant){hub->wall_us, hub->now_us});
    hub->wall_us = now.wall_us;
    hub->now_us = now.monotonic_us;
    if (hub->busy != NULL)
        return;
    for (const struct server_module *each = server->modules; each != NULL; each = each->next) {
        if (each->set_time != NULL)
            each->set_time(each->context);
    }
}

static struct client *next_to_attend(const struct server *server)
{
    return server->busy_marker != NULL ? TAILQ_NEXT(server->busy_marker, in_attention)
                                       : TAILQ_FIRST(&server->hub->attention);
}

void server_flush(struct server *server)
{
    struct hub *hub = server->hub;
    if (hub->busy == NULL)
        server->flushed_change_count = hub->store->change_count;
    for (const struct server_module *each = server->modules; each != NULL && hub->busy == NULL;
         each = each->next) {
        if (each->before_replies != NULL)
            each->before_replies(each->context);
    }
    server->flush_at_work_us = 0;
    struct client *client;
    while ((client = next_to_attend(server)) != NULL) {
        TAILQ_REMOVE(&hub->attention, client, in_attention);
        client->needs_attention = false;
        connection_attend(client);
    }
    io_threads_flush(server->io_threads);
}

static int64_t work_in_background(struct server *server)
{
    server_set_time(server);
    int64_t wake_us = WAKE_NEVER;
    for (const struct server_module *each = server->modules; each != NULL; each = each->next) {
        int64_t wanted_us = each->work != NULL ? each->work(each->context) : WAKE_NEVER;
        wake_us = wanted_us < wake_us ? wanted_us : wake_us;
    }
    blocking_serve(server->hub);
    int64_t timers_us = hub_run_timers(server->hub);
    server->client_work_us = 0;
    io_threads_count_traffic(server->io_threads, &server->hub->stats);
    return timers_us < wake_us ? timers_us : wake_us;
}

void server_wake_by(struct server *server, int64_t wake_us)
{
    /* A timer that is early only costs an empty turn. */
    if (wake_us == WAKE_NEVER || (ev_is_active(&server->wake) && server->wake_at_us <= wake_us))
        return;
    server->wake_at_us = wake_us;
    ev_timer_stop(server->loop, &server->wake);
    ev_now_update(server->loop);
    ev_timer_set(&server->wake, (double)(wake_us - monotonic_now_us()) / 1e6, 0);
    ev_timer_start(server->loop, &server->wake);
}

static void sleep_until(struct server *server, int64_t wake_us)
{
    if (wake_us <= server->hub->now_us) {
        ev_idle_start(server->loop, &server->stay_awake);
    } else {
        ev_idle_stop(server->loop, &server->stay_awake);
        server_wake_by(server, wake_us);
    }
}

static void end_turn(struct ev_loop *loop, ev_prepare *watcher, int events)
{
    (void)loop, (void)events;
    struct server *server = watcher->data;
    if (server->hub->busy != NULL)
        return;
    io_threads_finish_turn(server->io_threads);
    server_flush(server);
    int64_t wake_us = work_in_background(server);
    server_flush(server);
    bool has_work = io_threads_have_backlog(server->io_threads) || server->hub->ready_keys.len > 0;
    sleep_until(server, has_work ? WAKE_AT_ONCE : wake_us);
}

/* The work is done at the end of the turn. */
static void on_wake(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop, (void)events;
    server_set_time(CONTAINER_OF(watcher, struct server, wake));
}

static void on_idle(struct ev_loop *loop, ev_idle *watcher, int events)
{
    (void)loop, (void)watcher, (void)events;
}

static int64_t host_read_clock_ns(void *server)
{
    (void)server;
    return read_ns(CLOCK_MONOTONIC);
}

static void host_set_time(void *server)
{
    server_set_time(server);
}

/* No change can be sent during a script, so the answer to a write from just before it must wait. */
static bool has_unsent_write(const struct server *server, const struct client *client)
{
    return *server->hub->store->is_logged &&
           client->written_change_count > server->flushed_change_count;
}

static void host_serve_while_busy(void *context)
{
    struct server *server = context;
    struct hub *hub = server->hub;
    /* Those who wait stay in the list, which one that is released meanwhile takes itself out of. */
    struct client marker = {0};
    TAILQ_INSERT_TAIL(&hub->attention, &marker, in_attention);
    server->busy_marker = &marker;
    for (struct client *each = TAILQ_FIRST(&hub->attention), *next; each != &marker; each = next) {
        next = TAILQ_NEXT(each, in_attention);
        if (!has_unsent_write(server, each)) {
            TAILQ_REMOVE(&hub->attention, each, in_attention);
            TAILQ_INSERT_TAIL(&hub->attention, each, in_attention);
        }
    }

    connections_leave_batch(server);
    server_set_time(server);
    ev_run(server->loop, EVRUN_NOWAIT);
    io_threads_finish_turn(server->io_threads);
    server_flush(server);
    hub->batch_abandoned = true;
    shutdown_while_busy(server->shutdown);

    server->busy_marker = NULL;
    TAILQ_REMOVE(&hub->attention, &marker, in_attention);
}

/* No reply may overtake a change on its way to the replicas. */
static bool host_send_string(void *context, struct client *client, struct slice string)
{
    const struct server *server = context;
    return server->hub->store->change_count == server->flushed_change_count &&
           connection_send_string(client, string);
}

struct server *server_create(struct hub *hub, struct config *config)
{
    struct server *server = memory_allocate(sizeof *server);
    *server = (struct server){
        .loop = ev_loop_new(EVBACKEND_EPOLL | EVFLAG_NOENV),
        .hub = hub,
        .config = config,
        .log = hub->log,
        .started_at_us = monotonic_now_us(),
    };
    hub->host = (struct hub_host){server, host_read_clock_ns, host_set_time, host_serve_while_busy,
                                  host_send_string};
    server_set_time(server);
    ev_prepare_init(&server->end_of_turn, end_turn);
    server->end_of_turn.data = server;
    ev_prepare_start(server->loop, &server->end_of_turn);
    ev_init(&server->wake, on_wake);
    ev_idle_init(&server->stay_awake, on_idle);

    connections_start(server);
    server->tls = tls_create(config);
    server->listeners = listeners_create(server);
    server->upkeep = upkeep_create(server);
    server->shutdown = shutdown_create(server);
    return server;
}

void server_destroy(struct server *server)
{
    connections_stop(server);
    shutdown_destroy(server->shutdown);
    upkeep_destroy(server->upkeep);
    listeners_destroy(server->listeners);
    tls_destroy(server->tls);
    ev_loop_destroy(server->loop);
    free(server);
}

void server_add_module(struct server *server, struct server_module *module)
{
    struct server_module **link = &server->modules;
    while (*link != NULL)
        link = &(*link)->next;
    module->next = NULL;
    *link = module;
}

void server_run(struct server *server)
{
    ev_run(server->loop, 0);
}
