#include "node/clients/client.h"

#include "node/clients/acl.h"
#include "node/clients/blocking.h"
#include "node/clients/monitor.h"
#include "node/clients/pubsub.h"
#include "node/clients/tracking.h"
#include "node/clients/transaction.h"
#include "node/clients/waiting.h"
#include "proto/memory.h"

void client_init(struct client *client, struct hub *hub, const char *address,
                 const char *local_address)
{
    *client = (struct client){
        .held_from = NOT_HELD,
        .active_at_us = hub->now_us,
        .hub = hub,
        .id = ++hub->last_client_id,
        .descriptor = -1,
        .created_at_us = hub->now_us,
        .address = memory_copy_text(slice_of(address)),
        .local_address = memory_copy_text(slice_of(local_address)),
    };
    acl_log_out(client);
    TAILQ_INSERT_TAIL(&hub->clients, client, in_hub);
    hub->client_count++;
    hub->stats.connections++;
}

void client_reset(struct client *client)
{
    transaction_end(client);
    monitor_stop(client);
    tracking_stop(client);
    for (enum channel_kind kind = 0; kind < CHANNEL_KINDS; kind++)
        interest_remove_all(&client->hub->channels[kind], &client->channels[kind]);
    client->database = 0;
    client->reply.resp3 = false;
    client->reply_mode = REPLY_ON;
    client->no_touch = false;
    client->no_evict = false;
    client_limit_reply(client);
}

void client_release(struct client *client)
{
    struct hub *hub = client->hub;
    client_close(client);
    wait_cancel(client);
    for (const struct gate *gate = hub->gates; gate != NULL; gate = gate->next) {
        if (gate->on_release != NULL)
            gate->on_release(gate->context, client);
    }
    client_reset(client);
    tracking_release(client);
    if (client->needs_attention)
        TAILQ_REMOVE(&hub->attention, client, in_attention);
    TAILQ_REMOVE(&hub->clients, client, in_hub);
    hub->client_count--;
    queue_free(&client->transaction.queue);
    buffer_free(&client->reply.bytes);
    buffer_free(&client->deferred_pushes.bytes);
    free(client->address);
    free(client->local_address);
    free(client->name);
    free(client->library_name);
    free(client->library_version);
}

void client_attend(struct client *client)
{
    if (client->needs_attention)
        return;
    client->needs_attention = true;
    TAILQ_INSERT_TAIL(&client->hub->attention, client, in_attention);
}

void client_park(struct client *client)
{
    if (client->state != CLIENT_READY)
        return;
    client->state = CLIENT_PARKED;
    client->hub->parked_count++;
}

static void stop_serving(struct client *client, enum client_state state)
{
    client->hub->parked_count -= client->state == CLIENT_PARKED;
    client->state = state;
    client_attend(client);
}

void client_close(struct client *client)
{
    stop_serving(client, CLIENT_CLOSED);
}

void client_close_after_replies(struct client *client)
{
    if (client->state != CLIENT_CLOSED)
        stop_serving(client, CLIENT_LEAVING);
}

static size_t text_bytes(const char *text)
{
    return text != NULL ? strlen(text) + 1 : 0;
}

size_t client_memory_bytes(const struct client *client)
{
    return sizeof *client + client->reply.bytes.capacity + client->deferred_pushes.bytes.len +
           client->unsent_len + client->input_bytes +
           queue_memory_bytes(&client->transaction.queue) + blocking_memory_bytes(client) +
           client->interest_count * (sizeof(struct interest) + sizeof(struct topic)) +
           client->interest_name_bytes + text_bytes(client->name) +
           text_bytes(client->library_name) + text_bytes(client->library_version);
}
