#include "node/clients/hub.h"

#include "node/clients/acl.h"
#include "node/clients/blocking.h"
#include "node/clients/execution.h"
#include "node/clients/expired_stream.h"
#include "node/clients/latency.h"
#include "node/clients/monitor.h"
#include "node/clients/notify.h"
#include "node/clients/pubsub.h"
#include "node/clients/slowlog.h"
#include "node/clients/tracking.h"
#include "node/clients/transaction.h"
#include "proto/memory.h"

#include <assert.h>

enum {
    ERROR_CODES_MAX = 128, /* scripts can invent them without end */
    RECLAIM_STEPS = 512,
};

static void on_change(void *context, const struct change *change)
{
    struct hub *hub = context;
    if (change->kind == CHANGE_PUBLISH) {
        hub->last_receiver_count = pubsub_deliver(hub, change->key, change->value, change->detail);
        return;
    }
    if (topics_count(&hub->watched_keys) > 0)
        transaction_note_change(hub, change);
    if (topics_count(&hub->awaited_keys) > 0)
        blocking_note_change(hub, change);
    if (hub->config->notify_keyspace_events != 0)
        notify_change(hub, change);
}

struct hub *hub_create(struct store *store, const struct config *config, const struct log *log)
{
    struct hub *hub = memory_zeroed(1, sizeof *hub);
    hub->store = store;
    hub->config = config;
    hub->call_host = execution_host(config);
    hub->log = log;
    hub->heap = heap_create();
    hub->reclaimer = reclaimer_create(hub->heap);
    TAILQ_INIT(&hub->clients);
    TAILQ_INIT(&hub->attention);
    table_init(&hub->watched_keys.by_name, hub->heap, store->seed);
    table_init(&hub->awaited_keys.by_name, hub->heap, store->seed);
    for (enum channel_kind kind = 0; kind < CHANNEL_KINDS; kind++)
        table_init(&hub->channels[kind].by_name, hub->heap, store->seed);
    hub->observer = (struct store_observer){.on_change = on_change, .context = hub};
    store_observe(store, &hub->observer);
    store->before_expiry = expired_stream_note;
    store->before_expiry_context = hub;
    hub->acl = acl_create(hub);
    hub->tracking = tracking_create(hub);
    hub->slowlog = slowlog_create();
    hub->monitors = monitors_create();
    hub->latency = latency_create();
    return hub;
}

void hub_destroy(struct hub *hub)
{
    assert(hub->client_count == 0);
    latency_destroy(hub->latency);
    monitors_destroy(hub->monitors);
    slowlog_destroy(hub->slowlog);
    tracking_destroy(hub->tracking);
    acl_destroy(hub->acl);
    store_unobserve(hub->store, &hub->observer);
    hub->store->before_expiry = NULL;
    buffer_free(&hub->noted_expiries);
    command_table_free(&hub->commands);
    buffer_free(&hub->ready_keys);
    buffer_free(&hub->error_counts);
    reclaimer_destroy(hub->reclaimer);
    heap_destroy(hub->heap);
    free(hub);
}

void hub_add_gate(struct hub *hub, struct gate *gate)
{
    struct gate **link = &hub->gates;
    while (*link != NULL)
        link = &(*link)->next;
    gate->next = NULL;
    *link = gate;
}

void hub_remove_gate(struct hub *hub, struct gate *gate)
{
    struct gate **link = &hub->gates;
    while (*link != gate)
        link = &(*link)->next;
    *link = gate->next;
}

void hub_pause(struct hub *hub, enum pause_mode mode, int64_t until_us)
{
    if (hub->pause_mode == PAUSE_NONE || until_us > hub->pause_until_us)
        hub->pause_until_us = until_us;
    if (mode > hub->pause_mode)
        hub->pause_mode = mode;
}

void hub_unpause(struct hub *hub)
{
    hub->pause_mode = PAUSE_NONE;
    hub_unpark(hub);
}

void hub_unpark(struct hub *hub)
{
    blocking_unpark(hub);
    for (struct client *client = TAILQ_FIRST(&hub->clients); hub->parked_count > 0;
         client = TAILQ_NEXT(client, in_hub)) {
        if (client->state == CLIENT_PARKED) {
            client->state = CLIENT_READY;
            hub->parked_count--;
            client_attend(client);
        }
    }
}

int64_t hub_run_timers(struct hub *hub)
{
    if (hub->pause_mode != PAUSE_NONE && hub->now_us >= hub->pause_until_us) {
        hub_unpause(hub);
        blocking_serve(hub);
    }
    int64_t next_us = wait_run_timeouts(hub);
    return hub->pause_mode != PAUSE_NONE && hub->pause_until_us < next_us ? hub->pause_until_us
                                                                          : next_us;
}

bool hub_free_memory(struct hub *hub, bool trims)
{
    return reclaimer_run(hub->store->reclaimer, RECLAIM_STEPS) ||
           reclaimer_run(hub->reclaimer, RECLAIM_STEPS) ||
           (trims && (heap_trim(hub->store->heap) || heap_trim(hub->heap)));
}

void hub_count_error(struct hub *hub, struct slice text)
{
    hub->stats.error_replies++;
    struct error_count found = {.count = 1};
    for (size_t i = 0; i + 1 < text.len && i + 1 < sizeof found.code && text.data[i + 1] > ' '; i++)
        found.code[i] = text.data[i + 1];
    struct error_count *counts = BUFFER_ITEMS(&hub->error_counts, struct error_count);
    size_t count = BUFFER_COUNT(&hub->error_counts, struct error_count);
    for (size_t i = 0; i < count; i++) {
        if (strcmp(counts[i].code, found.code) == 0) {
            counts[i].count++;
            return;
        }
    }
    if (count < ERROR_CODES_MAX)
        *BUFFER_PUSH(&hub->error_counts, struct error_count) = found;
}

void hub_reset_stats(struct hub *hub)
{
    hub->stats = (struct hub_stats){0};
    hub->store->stats = (struct store_stats){0};
    hub->error_counts.len = 0;
    memset(hub->latency->duration_counts, 0, sizeof hub->latency->duration_counts);
    memset(hub->acl->denial_counts, 0, sizeof hub->acl->denial_counts);
    for (size_t i = 0; i < hub->commands.count; i++)
        hub->commands.commands[i].stats = (struct command_stats){0};
}
