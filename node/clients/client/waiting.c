#include "node/clients/client/waiting.h"

#include "node/clients/client/output.h"

struct timed_wait {
    int64_t until_us;
    const struct wait *wait;
};

static bool ends_before(const void *item, const void *wanted)
{
    const struct timed_wait *timed = item;
    const struct wait *wait = wanted;
    return timed->until_us != wait->until_us ? timed->until_us < wait->until_us
                                             : timed->wait->serial < wait->serial;
}

static struct ordered_place place_of(const struct clients *clients, const struct wait *wait)
{
    return ordered_search(&clients->waits.timed, ends_before, wait);
}

void wait_begin(struct client *client, struct wait *wait, int64_t timeout_ms)
{
    struct clients *clients = client->clients;
    client->wait = wait;
    if (client->state == CLIENT_READY)
        client->state = CLIENT_WAITING;
    clients->waits.count++;
    wait->client = client;
    wait->until_us = INT64_MAX;
    if (timeout_ms == NO_TIMEOUT || timeout_ms >= (INT64_MAX - clients->state->now_us) / 1000)
        return;
    wait->until_us = clients->state->now_us + timeout_ms * 1000;
    wait->serial = ++clients->waits.last_serial;
    struct timed_wait *timed = ordered_insert(&clients->waits.timed, clients->heap,
                                              place_of(clients, wait), sizeof *timed);
    *timed = (struct timed_wait){wait->until_us, wait};
}

void wait_end(struct client *client)
{
    struct clients *clients = client->clients;
    if (client->wait->until_us != INT64_MAX)
        ordered_remove(&clients->waits.timed, clients->heap, place_of(clients, client->wait));
    client->wait = NULL;
    clients->waits.count--;
    if (client->state == CLIENT_WAITING)
        client->state = CLIENT_READY;
    client->active_at_us = clients->state->now_us;
    client_replied(client);
}

static void settle_reply(struct client *client, size_t mark)
{
    struct clients *clients = client->clients;
    bool is_error = client->reply.bytes.len > mark && client->reply.bytes.data[mark] == '-';
    if (is_error)
        clients_count_error(clients, slice_after(buffer_slice(&client->reply.bytes), mark));
    if (clients->after_late_reply != NULL)
        clients->after_late_reply(clients->after_late_reply_context, client, is_error);
    client_mute_reply(client, mark);
}

void wait_answered(struct client *client, size_t mark)
{
    settle_reply(client, mark);
    wait_end(client);
}

void wait_cancel(struct client *client)
{
    struct wait *wait = client->wait;
    if (wait == NULL)
        return;
    wait_end(client);
    if (wait->on_cancel != NULL)
        wait->on_cancel(wait, client);
}

void wait_interrupt(struct client *client, const char *error)
{
    struct wait *wait = client->wait;
    size_t mark = client->reply.bytes.len;
    if (error != NULL) {
        wait_cancel(client);
        reply_error(&client->reply, error);
    } else {
        wait_end(client);
        wait->on_timeout(wait, client);
    }
    settle_reply(client, mark);
}

int64_t wait_run_timeouts(struct clients *clients)
{
    const struct timed_wait *first;
    while ((first = ordered_at(&clients->waits.timed, (struct ordered_place){0})) != NULL &&
           first->until_us <= clients->state->now_us)
        wait_interrupt(first->wait->client, NULL);
    return first != NULL ? first->until_us : INT64_MAX;
}
