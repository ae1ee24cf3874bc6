#include "node/server/loop.h"

#include "node/engine/lifecycle.h"
#include "node/engine/turn/shutdown.h"
#include "node/engine/turn/turn.h"
#include "node/server/connections/connection.h"
#include "node/server/connections/io_threads.h"
#include "node/server/connections/listeners.h"
#include "node/server/coordinator/etcd_client.h"
#include "node/server/host.h"
#include "node/server/peers/links.h"
#include "node/server/peers/migrate.h"
#include "node/server/peers/shard_links.h"
#include "node/server/process.h"
#include "node/server/sockets/tls.h"
#include "proto/memory.h"

#include <signal.h>
#include <xxhash.h>

enum {
    LONG_GAP_US = 10000
};

static void sleep_until(struct server *server, int64_t wake_us)
{
    if (wake_us <= server->engine->state.now_us) {
        ev_idle_start(server->loop, &server->stay_awake);
        return;
    }
    ev_idle_stop(server->loop, &server->stay_awake);
    /* A timer that is early only costs an empty turn. */
    if (ev_is_active(&server->wake) && server->wake_at_us <= wake_us)
        return;
    server->wake_at_us = wake_us;
    ev_timer_stop(server->loop, &server->wake);
    ev_now_update(server->loop);
    ev_timer_set(&server->wake, (double)(wake_us * 1000 - engine_clock_ns(server->engine)) / 1e9,
                 0);
    ev_timer_start(server->loop, &server->wake);
}

/* The poll that a paused process wakes from reports nothing, and a long turn's poll is out of date.
 * What other nodes have sent meanwhile must be read before they are taken to be silent. */
static void hear_from_others(struct server *server)
{
    if (engine_clock_ns(server->engine) / 1000 - server->turn_ended_us > LONG_GAP_US)
        links_read(server);
    if (etcd_client_has_notices(server->etcd)) {
        engine_read_time(server->engine);
        etcd_client_deliver(server->etcd);
    }
}

static void end_turn(struct ev_loop *loop, ev_prepare *watcher, int events)
{
    (void)events;
    struct server *server = CONTAINER_OF(watcher, struct server, end_of_turn);
    struct engine *engine = server->engine;
    if (engine->state.busy != NULL)
        return;
    io_threads_finish_turn(server->io_threads);
    migrator_finish_arrived(server->migrator);
    if (config_is_coordinated(server->config))
        hear_from_others(server);
    shard_links_collect(server->shard_links);
    int64_t wake_us = engine_end_turn(engine);
    shard_links_send(server->shard_links);
    server->turn_ended_us = engine->state.now_us;
    if (engine->state.now_us >= server->next_upkeep_us) {
        server->next_upkeep_us = engine->state.now_us + US_PER_SECOND;
        io_threads_trim(server->io_threads);
        tls_reload_if_changed(server->tls, engine->state.now_us, server->log);
    }
    io_threads_count_traffic(server->io_threads, &engine->clients.stats);
    bool has_work =
        io_threads_have_backlog(server->io_threads) || migrator_has_work(server->migrator);
    sleep_until(server, has_work ? 0 : wake_us);
    if (engine->phase != server->running_phase)
        ev_break(loop, EVBREAK_ALL);
}

/* These only bring about a turn, whose end does the work. */

static void on_wake(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop, (void)events;
    engine_read_time(CONTAINER_OF(watcher, struct server, wake)->engine);
}

static void on_disk_wake(struct ev_loop *loop, ev_async *watcher, int events)
{
    (void)loop, (void)events;
    engine_read_time(CONTAINER_OF(watcher, struct server, disk_wake)->engine);
}

static void on_idle(struct ev_loop *loop, ev_idle *watcher, int events)
{
    (void)loop, (void)watcher, (void)events;
}

static void on_signal(struct ev_loop *loop, ev_signal *watcher, int events)
{
    (void)loop, (void)events;
    struct engine *engine = watcher->data;
    const struct config *config = engine->config;
    bool is_interrupt = watcher->signum == SIGINT;
    log_notice(engine->log, "Received %s: shutting down", is_interrupt ? "SIGINT" : "SIGTERM");
    unsigned flags = is_interrupt ? config->shutdown_on_sigint : config->shutdown_on_sigterm;
    engine_read_time(engine);
    /* A second signal stops the waiting. */
    shutdown_begin(engine, engine->shutdown.in_progress ? flags | SHUTDOWN_NOW : flags, NULL);
}

static void watch_signal(struct server *server, ev_signal *watcher, int number)
{
    ev_signal_init(watcher, on_signal, number);
    watcher->data = server->engine;
    ev_signal_start(server->loop, watcher);
}

/* Nodes with the same hash-seed keep their keys in one order, and so can share a scan. */
static struct store *create_store(const struct config *config)
{
    const char *text = config->hash_seed;
    uint64_t seed = text[0] != '\0' ? XXH3_64bits(text, strlen(text)) : process_random_seed();
    struct store *store = store_create(config->databases, seed);
    store->random.state = process_random_seed();
    return store;
}

struct server *server_create(struct config *config, struct log *log)
{
    struct server *server = memory_allocate(sizeof *server);
    *server = (struct server){
        .loop = ev_loop_new(EVBACKEND_EPOLL | EVFLAG_NOENV),
        .config = config,
        .log = log,
    };
    ev_prepare_init(&server->end_of_turn, end_turn);
    ev_prepare_start(server->loop, &server->end_of_turn);
    ev_async_init(&server->disk_wake, on_disk_wake);
    ev_async_start(server->loop, &server->disk_wake);
    ev_init(&server->wake, on_wake);
    ev_idle_init(&server->stay_awake, on_idle);

    server->etcd = etcd_client_create(server->loop, config);
    server->engine = engine_create(create_store(config), config, log, server_host(server),
                                   process_random_seed());
    connections_start(server);
    server->tls = tls_create(config);
    server->listeners = listeners_create(server);
    server->migrator = migrator_create(server);
    server->shard_links = shard_links_create(server);
    watch_signal(server, &server->terminate, SIGTERM);
    watch_signal(server, &server->interrupt, SIGINT);
    return server;
}

void server_destroy(struct server *server)
{
    /* Whoever waits for a connection to close may start the next server at once. */
    engine_close_files(server->engine);
    links_release(server);
    migrator_destroy(server->migrator);
    shard_links_destroy(server->shard_links);
    connections_stop(server);
    listeners_destroy(server->listeners);
    tls_destroy(server->tls);
    ev_signal_stop(server->loop, &server->terminate);
    ev_signal_stop(server->loop, &server->interrupt);
    engine_destroy(server->engine);
    etcd_client_destroy(server->etcd);
    ev_loop_destroy(server->loop);
    free(server);
}

void server_run(struct server *server, enum engine_phase phase)
{
    server->running_phase = phase;
    if (server->engine->phase == phase)
        ev_run(server->loop, 0);
}
