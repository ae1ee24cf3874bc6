#include "node/server/upkeep.h"

#include "node/clients/latency.h"
#include "node/clients/tracking.h"
#include "node/server/connections/io_threads.h"
#include "proto/memory.h"

enum {
    TICK_US = 100 * 1000,
    TICKS_PER_SECOND = 10,
    SLICE_US = 400,
    SLICE_MAX_US = 25 * 1000,
};

static bool has_idled_out(const struct client *client)
{
    const struct hub *hub = client->hub;
    int64_t timeout_us = (int64_t)hub->config->timeout_seconds * 1000000;
    return timeout_us > 0 && hub->now_us - client->active_at_us > timeout_us &&
           client->state != CLIENT_WAITING && client->state != CLIENT_PARKED &&
           !client_is_subscribed(client) && !client->is_monitor;
}

static void check_clients(struct hub *hub)
{
    struct client *client;
    TAILQ_FOREACH (client, &hub->clients, in_hub) {
        if (client->is_transferring && atomic_exchange(&client->is_transferring, false))
            client->active_at_us = hub->now_us;
        if (has_idled_out(client))
            client_close(client);
        else if (client->over_soft_limit_since_us != 0)
            client_enforce_output_limit(client);
    }
}

static void tick(struct upkeep *upkeep)
{
    struct server *server = upkeep->server;
    upkeep->next_tick_us = server->hub->now_us + TICK_US;
    upkeep->is_trimming = true;
    if (++upkeep->tick_count % TICKS_PER_SECOND != 0)
        return;
    check_clients(server->hub);
    io_threads_trim(server->io_threads);
}

/* True if work remains. */
static bool free_memory(struct upkeep *upkeep, int64_t until_us)
{
    while (hub_free_memory(upkeep->server->hub, upkeep->is_trimming)) {
        if (monotonic_now_us() >= until_us)
            return true;
    }
    upkeep->is_trimming = false;
    return false;
}

static int64_t work(void *context)
{
    struct upkeep *upkeep = context;
    struct server *server = upkeep->server;
    if (server->hub->now_us >= upkeep->next_tick_us)
        tick(upkeep);
    /* Clients make this work, so it gets time by theirs and cannot fall behind for good. */
    int64_t slice_us = SLICE_US + 2 * server->client_work_us;
    int64_t until_us = server->hub->now_us + (slice_us < SLICE_MAX_US ? slice_us : SLICE_MAX_US);
    uint64_t earlier_us = upkeep->expirer.total_us;
    int64_t wake_us = expirer_work(&upkeep->expirer, server->hub, until_us);
    latency_note(server->hub, "expire-cycle", (int64_t)(upkeep->expirer.total_us - earlier_us));
    if (free_memory(upkeep, until_us))
        return WAKE_AT_ONCE;
    return wake_us < upkeep->next_tick_us ? wake_us : upkeep->next_tick_us;
}

static void before_replies(void *context)
{
    const struct upkeep *upkeep = context;
    tracking_end_turn(upkeep->server->hub->tracking);
}

struct upkeep *upkeep_create(struct server *server)
{
    struct upkeep *upkeep = memory_zeroed(1, sizeof *upkeep);
    upkeep->server = server;
    upkeep->module =
        (struct server_module){.context = upkeep, .before_replies = before_replies, .work = work};
    server_add_module(server, &upkeep->module);
    return upkeep;
}

void upkeep_destroy(struct upkeep *upkeep)
{
    free(upkeep);
}
