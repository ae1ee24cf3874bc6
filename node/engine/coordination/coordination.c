#include "node/engine/coordination/coordination.h"

static void on_snapshot(void *context, const struct coordinator_entry *entries, size_t count,
                        struct slice local_host)
{
    struct engine *engine = context;
    (void)local_host;
    directory_take_snapshot(&engine->directory, entries, count);
}

static void on_changes(void *context, const struct coordinator_entry *entries, size_t count)
{
    struct engine *engine = context;
    directory_take_changes(&engine->directory, entries, count);
}

static void on_outcome(void *context, uint64_t id, enum transaction_outcome outcome,
                       const struct coordinator_entry *entries, size_t count)
{
    (void)id;
    (void)outcome;
    on_changes(context, entries, count);
}

static void on_trouble(void *context, const char *trouble)
{
    struct engine *engine = context;
    if (trouble[0] != '\0')
        log_warning(engine->log, "%s", trouble);
}

void coordination_tick(struct engine *engine)
{
    const struct coordinator *coordinator = &engine->host.coordinator;
    struct coordinator_listener *listener = &engine->coordinator_listener;
    if (listener->context != NULL || engine->config->coordinator[0] == '\0' ||
        coordinator->start == NULL)
        return;
    *listener =
        (struct coordinator_listener){engine, on_snapshot, on_changes, on_outcome, on_trouble};
    coordinator->start(coordinator->context, listener);
}
