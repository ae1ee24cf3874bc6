#include "node/clients/client/client.h"

#include "proto/memory.h"

#include <assert.h>

enum {
    ERROR_CODES_MAX = 128, /* scripts can invent them without end */
};

void clients_init(struct clients *clients, struct store *store, const struct config *config,
                  const struct log *log, const struct node_state *state)
{
    *clients = (struct clients){
        .store = store, .config = config, .log = log, .state = state, .heap = heap_create()};
    clients->reclaimer = reclaimer_create(clients->heap);
    TAILQ_INIT(&clients->all);
    TAILQ_INIT(&clients->attention);
}

void clients_free(struct clients *clients)
{
    assert(clients->count == 0);
    buffer_free(&clients->error_counts);
    reclaimer_destroy(clients->reclaimer);
    heap_destroy(clients->heap);
}

static bool has_lower_id(const void *item, const void *id)
{
    return (*(struct client *const *)item)->id < *(const uint64_t *)id;
}

struct client *clients_find(const struct clients *clients, int64_t id)
{
    struct client **found = ordered_at(
        &clients->by_id, ordered_search(&clients->by_id, has_lower_id, &(uint64_t){(uint64_t)id}));
    return found != NULL && (*found)->id == (uint64_t)id && !client_is_gone(*found) ? *found : NULL;
}

void clients_unpark(struct clients *clients)
{
    clients->has_unparked = true;
    for (struct client *client = TAILQ_FIRST(&clients->all); clients->parked_count > 0;
         client = TAILQ_NEXT(client, in_all))
        client_unpark(client);
}

void clients_count_error(struct clients *clients, struct slice text)
{
    clients->stats.error_replies++;
    struct error_count found = {.count = 1};
    for (size_t i = 0; i + 1 < text.len && i + 1 < sizeof found.code && text.data[i + 1] > ' '; i++)
        found.code[i] = text.data[i + 1];
    struct error_count *counts = BUFFER_ITEMS(&clients->error_counts, struct error_count);
    size_t count = BUFFER_COUNT(&clients->error_counts, struct error_count);
    for (size_t i = 0; i < count; i++) {
        if (strcmp(counts[i].code, found.code) == 0) {
            counts[i].count++;
            return;
        }
    }
    if (count < ERROR_CODES_MAX)
        *BUFFER_PUSH(&clients->error_counts, struct error_count) = found;
}

static void forget_password(struct client *client)
{
    if (client->password.len > 0)
        explicit_bzero(client->password.data, client->password.len);
    buffer_free(&client->password);
}

void client_log_in(struct client *client, struct acl_user *user, struct slice password)
{
    forget_password(client);
    if (password.len > 0)
        buffer_append(&client->password, password);
    client->user = user;
    client->authenticated = true;
    client->login_count++;
}

void client_log_out(struct client *client)
{
    client_log_in(client, client->clients->default_user, SLICE(""));
    client->authenticated = client->user->no_password && client->user->enabled;
}

void client_init(struct client *client, struct clients *clients, const char *address,
                 const char *local_address)
{
    *client = (struct client){
        .held_from = NOT_HELD,
        .active_at_us = clients->state->now_us,
        .clients = clients,
        .attention = &clients->attention,
        .id = ++clients->last_id,
        .descriptor = -1,
        .created_at_us = clients->state->now_us,
        .address = memory_copy_text(slice_of(address)),
        .local_address = memory_copy_text(slice_of(local_address)),
    };
    client_log_out(client);
    TAILQ_INSERT_TAIL(&clients->all, client, in_all);
    *(struct client **)ordered_insert(&clients->by_id, clients->heap,
                                      ordered_search(&clients->by_id, has_lower_id, &client->id),
                                      sizeof(void *)) = client;
    clients->count++;
    clients->stats.connections++;
}

void unrecorded_forget(struct unrecorded_call *unrecorded)
{
    if (unrecorded->arguments != NULL)
        queue_free(unrecorded->arguments);
    free(unrecorded->arguments);
    *unrecorded = (struct unrecorded_call){0};
}

void client_free(struct client *client)
{
    client->clients->redirectable_count -= client->takes_redirects;
    unrecorded_forget(&client->unrecorded);
    struct clients *clients = client->clients;
    if (client->needs_attention)
        TAILQ_REMOVE(client->attention, client, in_attention);
    TAILQ_REMOVE(&clients->all, client, in_all);
    ordered_remove(&clients->by_id, clients->heap,
                   ordered_search(&clients->by_id, has_lower_id, &client->id));
    clients->count--;
    queue_free(&client->transaction.queue);
    buffer_free(&client->reply.bytes);
    buffer_free(&client->deferred_pushes.bytes);
    forget_password(client);
    free(client->address);
    free(client->local_address);
    free(client->name);
    free(client->library_name);
    free(client->library_version);
    free(client->introduction);
}

void client_attend(struct client *client)
{
    if (client->needs_attention)
        return;
    client->needs_attention = true;
    TAILQ_INSERT_TAIL(client->attention, client, in_attention);
}

void client_park(struct client *client)
{
    if (client->state != CLIENT_READY)
        return;
    client->state = CLIENT_PARKED;
    client->clients->parked_count++;
}

void client_unpark(struct client *client)
{
    if (client->state != CLIENT_PARKED)
        return;
    client->state = CLIENT_READY;
    client->clients->parked_count--;
    client_attend(client);
}

static void stop_serving(struct client *client, enum client_state state)
{
    client->clients->parked_count -= client->state == CLIENT_PARKED;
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

void client_kill(struct client *client)
{
    if (client == client->clients->current)
        client_close_after_replies(client);
    else
        client_close(client);
}

bool client_is_gone(const struct client *client)
{
    return client->state == CLIENT_CLOSED || client->state == CLIENT_HANDED_OVER;
}

static size_t text_bytes(const char *text)
{
    return text != NULL ? strlen(text) + 1 : 0;
}

size_t client_memory_bytes(const struct client *client)
{
    return sizeof *client + client->reply.bytes.capacity + client->deferred_pushes.bytes.len +
           client->unsent_len + client->input_bytes +
           queue_memory_bytes(&client->transaction.queue) + client->wait_bytes +
           client->forwarded_len + client->password.len + client->interest_bytes +
           client->interest_name_bytes + text_bytes(client->name) +
           text_bytes(client->library_name) + text_bytes(client->library_version);
}
