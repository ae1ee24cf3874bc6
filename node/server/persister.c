#include "node/server/persister.h"

enum {
    FIRST_LOAD_SLICE_US = 50 * 1000,
    LOAD_SLICE_US = 2000,
    SLICE_US = 100,
    SLICE_MAX_US = 10 * 1000,
};

static void wake(struct disk *disk)
{
    struct persister *persister = CONTAINER_OF(disk, struct persister, disk);
    ev_async_send(persister->server->loop, &persister->wake);
}

static void on_wake(struct ev_loop *loop, ev_async *watcher, int events)
{
    (void)loop, (void)events;
    server_set_time(CONTAINER_OF(watcher, struct persister, wake)->server);
}

static bool load(struct persister *persister, int64_t slice_us)
{
    int64_t until_us = monotonic_now_us() + slice_us;
    enum load_status status;
    do
        status = persistence_load_step(&persister->persistence, persister->error);
    while (status == LOAD_MORE && monotonic_now_us() < until_us);
    if (status == LOAD_DONE)
        persister->on_loaded(persister->context);
    persister->has_failed = status == LOAD_FAILED;
    return !persister->has_failed;
}

static void before_replies(void *context)
{
    struct persister *persister = context;
    persistence_tick(&persister->persistence);
}

static int64_t work(void *context)
{
    struct persister *persister = context;
    struct server *server = persister->server;
    struct persistence *persistence = &persister->persistence;
    if (persistence_is_loading(persistence)) {
        if (!load(persister, LOAD_SLICE_US))
            ev_break(server->loop, EVBREAK_ALL);
        return WAKE_AT_ONCE;
    }
    /* A copy gets time by the clients', so that it ends however busy they are. */
    int64_t slice_us = SLICE_US + server->client_work_us;
    int64_t until_us = server->hub->now_us + (slice_us < SLICE_MAX_US ? slice_us : SLICE_MAX_US);
    while (persistence_step(persistence)) {
        if (monotonic_now_us() >= until_us)
            return WAKE_AT_ONCE;
    }
    return persistence->recorder.wake_at_us;
}

static bool before_exit(void *context, unsigned shutdown_flags)
{
    struct persister *persister = context;
    return persistence_finish(&persister->persistence, shutdown_flags);
}

void persister_init(struct persister *persister, struct server *server,
                    struct sync_clients *clients)
{
    *persister = (struct persister){
        .server = server,
        .disk = {&system_disk_ops, wake},
        .module = {.context = persister,
                   .before_replies = before_replies,
                   .work = work,
                   .before_exit = before_exit},
    };
    ev_async_init(&persister->wake, on_wake);
    ev_async_start(server->loop, &persister->wake);
    persistence_init(&persister->persistence, clients, &persister->disk);
    server_add_module(server, &persister->module);
}

bool persister_load_and_run(struct persister *persister, void (*on_loaded)(void *context),
                            void *context, struct buffer *error)
{
    persister->on_loaded = on_loaded;
    persister->context = context;
    persister->error = error;
    server_set_time(persister->server);
    if (load(persister, FIRST_LOAD_SLICE_US))
        server_run(persister->server);
    return !persister->has_failed;
}

void persister_free(struct persister *persister)
{
    persistence_free(&persister->persistence);
    ev_async_stop(persister->server->loop, &persister->wake);
}
