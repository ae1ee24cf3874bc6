#include "node/clients/client/budget.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    /* So that a budget set by mistake still lets in the client that corrects it. */
    BUDGET_BYTES_MIN = 128 << 10
};

size_t client_budget_total_bytes(const struct clients *clients)
{
    size_t bytes = config_maxmemory_clients(clients->config);
    return bytes > 0 ? MAX(bytes, BUDGET_BYTES_MIN) : SIZE_MAX;
}

size_t client_budget_bytes(const struct client *client)
{
    return client->no_evict ? SIZE_MAX : client_budget_total_bytes(client->clients);
}

/* The unused room in its reply buffer is only lent, and may have been another client's doing. */
static size_t charged_bytes(const struct client *client)
{
    if (client->no_evict || client->state == CLIENT_CLOSED)
        return 0;
    return client_memory_bytes(client) - (client->reply.bytes.capacity - client->reply.bytes.len);
}

static int compare_greed(const void *first, const void *second)
{
    size_t first_bytes = (*(struct client *const *)first)->charged_bytes;
    size_t second_bytes = (*(struct client *const *)second)->charged_bytes;
    return (first_bytes < second_bytes) - (first_bytes > second_bytes);
}

/* Another client's script may go on for long, and fill the room that this one was to leave. Output
 * that is being written or held must stay where it is. */
static void drop_output_early(struct client *client)
{
    const struct clients *clients = client->clients;
    if (clients->current == NULL || clients->current == client || clients->state->busy != NULL ||
        client->held_from != NOT_HELD)
        return;
    client->dropped_len += client->reply.bytes.len;
    buffer_free(&client->reply.bytes);
}

void client_budget_evict(struct client *client, size_t bytes)
{
    struct clients *clients = client->clients;
    if (client->state == CLIENT_CLOSED)
        return;
    log_warning(clients->log,
                "Closing client id=%" PRIu64
                " addr=%s: with %zu bytes it is the largest, and all pass maxmemory-clients",
                client->id, client->address, bytes);
    clients->charged_bytes -= client->charged_bytes;
    client->charged_bytes = 0;
    clients->stats.evicted_clients++;
    client_close(client);
    drop_output_early(client);
}

static void close_greediest(struct clients *clients)
{
    struct buffer ranking = {0};
    struct client *client;
    TAILQ_FOREACH (client, &clients->all, in_all)
        *BUFFER_PUSH(&ranking, struct client *) = client;
    struct client **next = BUFFER_ITEMS(&ranking, struct client *);
    qsort(next, BUFFER_COUNT(&ranking, struct client *), sizeof(struct client *), compare_greed);
    for (; clients->charged_bytes > client_budget_total_bytes(clients); next++)
        client_budget_evict(*next, (*next)->charged_bytes);
    buffer_free(&ranking);
}

void client_budget_review(struct clients *clients)
{
    if (client_budget_total_bytes(clients) == SIZE_MAX)
        return;
    clients->charged_bytes = 0;
    clients->reviewed_input_bytes = clients->stats.input_bytes;
    struct client *client;
    TAILQ_FOREACH (client, &clients->all, in_all) {
        client->charged_bytes = charged_bytes(client);
        clients->charged_bytes += client->charged_bytes;
    }
    if (clients->charged_bytes > client_budget_total_bytes(clients))
        close_greediest(clients);
}

/* Between reviews the sum only rises, so it errs towards another review. */
void client_budget_note_growth(struct client *client)
{
    struct clients *clients = client->clients;
    if (client_budget_total_bytes(clients) == SIZE_MAX)
        return;
    size_t bytes = MAX(charged_bytes(client), client->charged_bytes);
    clients->charged_bytes += bytes - client->charged_bytes;
    client->charged_bytes = bytes;
    if (clients->charged_bytes > client_budget_total_bytes(clients))
        client_budget_review(clients);
}

void client_budget_note_input(struct clients *clients)
{
    uint64_t read_bytes = clients->stats.input_bytes - clients->reviewed_input_bytes;
    if (read_bytes > client_budget_total_bytes(clients) -
                         MIN(clients->charged_bytes, client_budget_total_bytes(clients)))
        client_budget_review(clients);
}
