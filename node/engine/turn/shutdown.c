#include "node/engine/turn/shutdown.h"

#include "node/engine/coordination/coordination.h"
#include "node/engine/turn/flush.h"
#include "node/engine/turn/last_save.h"
#include "proto/memory.h"

#include <unistd.h>

#define FAILED_ERROR "ERR Errors trying to SHUTDOWN. Check logs."

static void forget_waiter(struct wait *wait, struct client *client)
{
    (void)client;
    free(wait);
}

static void fail_waiter(struct wait *wait, struct client *client)
{
    free(wait);
    reply_error(&client->reply, FAILED_ERROR);
}

void shutdown_begin(struct engine *engine, unsigned flags, struct client *client)
{
    struct shutdown *shutdown = &engine->shutdown;
    int64_t timeout_us = (int64_t)engine->config->shutdown_timeout_seconds * 1000000;
    int64_t until_us = engine->state.now_us + ((flags & SHUTDOWN_NOW) != 0 ? 0 : timeout_us);
    if (!shutdown->in_progress || until_us < shutdown->until_us)
        shutdown->until_us = until_us;
    shutdown->in_progress = true;
    shutdown->flags = flags;
    engine_refresh(engine);
    if (client != NULL) {
        struct wait *wait = memory_allocate(sizeof *wait);
        *wait = (struct wait){.on_timeout = fail_waiter, .on_cancel = forget_waiter};
        wait_begin(client, wait, NO_TIMEOUT);
    }
}

bool shutdown_abort(struct engine *engine)
{
    struct shutdown *shutdown = &engine->shutdown;
    if (!shutdown->in_progress)
        return false;
    shutdown->in_progress = false;
    engine_refresh(engine);
    clients_unpark(&engine->clients);
    struct client *client;
    TAILQ_FOREACH (client, &engine->clients.all, in_all) {
        if (client->wait != NULL && client->wait->on_timeout == fail_waiter)
            wait_interrupt(client, NULL);
    }
    log_warning(engine->log, "The shutdown is called off");
    return true;
}

int64_t shutdown_remaining_ms(const struct engine *engine)
{
    const struct shutdown *shutdown = &engine->shutdown;
    int64_t left_us = shutdown->until_us - engine->state.now_us;
    return shutdown->in_progress && left_us > 0 ? left_us / 1000 : 0;
}

void shutdown_while_busy(struct engine *engine)
{
    struct shutdown *shutdown = &engine->shutdown;
    if (!shutdown->in_progress ||
        ((shutdown->flags & SHUTDOWN_NOSAVE) == 0 && shutdown_remaining_ms(engine) > 0))
        return;
    log_warning(engine->log, "Stopping in the middle of a script, without saving");
    _exit(EXIT_SUCCESS);
}

static bool replicas_have_all(struct replication *replication)
{
    replication->acks_wanted = true; /* for the flush that ends this turn */
    return replication_count_acked(replication, replication_offset(replication)) ==
           replication_count_acked(replication, 0);
}

int64_t shutdown_work(struct engine *engine)
{
    const struct shutdown *shutdown = &engine->shutdown;
    if (!shutdown->in_progress)
        return NEVER;
    engine_flush(engine);
    if (engine->state.now_us < shutdown->until_us &&
        !(coordination_has_left(engine) && replicas_have_all(&engine->sync.replication)))
        return shutdown->until_us;
    if (last_save(engine, shutdown->flags) || (shutdown->flags & SHUTDOWN_FORCE) != 0)
        engine->phase = PHASE_STOPPED;
    else
        shutdown_abort(engine);
    return NEVER;
}
