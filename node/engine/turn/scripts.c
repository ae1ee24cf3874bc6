#include "node/engine/turn/scripts.h"

#include "node/engine/commands/dispatch.h"
#include "node/engine/turn/shutdown.h"

static int64_t read_clock_us(struct script_host *host)
{
    return engine_clock_ns(CONTAINER_OF(host, struct engine, script_host)) / 1000;
}

static void yield(struct script_host *host, const char *busy)
{
    struct engine *engine = CONTAINER_OF(host, struct engine, script_host);
    engine->state.busy = busy;
    engine->time_is_stale = true;
    if (busy == NULL)
        return;
    engine_read_time(engine);
    store_forget_guesses(engine->store);
    engine->host.serve_while_busy(engine->host.context);
    engine->batch_abandoned = true;
    shutdown_while_busy(engine);
}

struct script_host scripts_host(struct engine *engine)
{
    return (struct script_host){
        .store = engine->store,
        .config = engine->config,
        .log = engine->log,
        .state = &engine->state,
        .heap = engine->clients.heap,
        .commands = &engine->commands,
        .read_clock_us = read_clock_us,
        .run = dispatch_from_script,
        .yield = yield,
    };
}
