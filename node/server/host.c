#include "node/server/host.h"

#include "node/engine/turn/flush.h"
#include "node/server/connections/connection.h"
#include "node/server/connections/io_threads.h"
#include "node/server/coordinator/etcd_client.h"
#include "node/server/peers/links.h"
#include "node/server/state/clocks.h"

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

static struct instant read_clocks(void *server, struct instant last)
{
    (void)server;
    return clocks_read(read_us, last);
}

static int64_t read_clock_ns(void *server)
{
    (void)server;
    return read_ns(CLOCK_BOOTTIME);
}

static struct client *next_to_attend(const struct server *server)
{
    return server->busy_marker != NULL ? TAILQ_NEXT(server->busy_marker, in_attention)
                                       : TAILQ_FIRST(&server->engine->clients.attention);
}

static void send_replies(void *context)
{
    struct server *server = context;
    server->flush_at_work_us = 0;
    struct client *client;
    while ((client = next_to_attend(server)) != NULL) {
        TAILQ_REMOVE(&server->engine->clients.attention, client, in_attention);
        client->needs_attention = false;
        connection_attend(client);
    }
    io_threads_flush(server->io_threads);
}

/* No change can be sent during a script, so the answer to a write from just before it must wait. */
static bool has_unsent_write(const struct server *server, const struct client *client)
{
    return store_wants_contents(server->engine->store) &&
           client->written_change_count > server->engine->flushed_change_count;
}

static void serve_while_busy(void *context)
{
    struct server *server = context;
    struct client_list *attention = &server->engine->clients.attention;
    /* Those who wait stay in the list, which one that is released meanwhile takes itself out of. */
    struct client marker = {0};
    TAILQ_INSERT_TAIL(attention, &marker, in_attention);
    server->busy_marker = &marker;
    for (struct client *each = TAILQ_FIRST(attention), *next; each != &marker; each = next) {
        next = TAILQ_NEXT(each, in_attention);
        if (!has_unsent_write(server, each)) {
            TAILQ_REMOVE(attention, each, in_attention);
            TAILQ_INSERT_TAIL(attention, each, in_attention);
        }
    }

    connections_leave_batch(server);
    ev_run(server->loop, EVRUN_NOWAIT);
    io_threads_finish_turn(server->io_threads);
    engine_flush(server->engine);

    server->busy_marker = NULL;
    TAILQ_REMOVE(attention, &marker, in_attention);
}

/* No reply may overtake a change on its way to the replicas. */
static bool send_string(void *context, struct client *client, struct slice string)
{
    const struct server *server = context;
    return server->engine->store->change_count == server->engine->flushed_change_count &&
           connection_send_string(client, string);
}

static void wake(struct disk *disk)
{
    struct server *server = CONTAINER_OF(disk, struct server, disk);
    ev_async_send(server->loop, &server->disk_wake);
}

struct engine_host server_host(struct server *server)
{
    server->disk = (struct disk){&system_disk_ops, wake};
    return (struct engine_host){
        .context = server,
        .disk = &server->disk,
        .coordinator = etcd_client_coordinator(server->etcd),
        .read_clocks = read_clocks,
        .read_clock_ns = read_clock_ns,
        .send_to_links = links_send,
        .send_replies = send_replies,
        .serve_while_busy = serve_while_busy,
        .send_string = send_string,
        .adopt_link = links_adopt,
    };
}
