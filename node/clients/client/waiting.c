#include "node/clients/client/waiting.h"

#include "node/clients/client/output.h"

struct timed_wait {
    int64_t alarm_us;
    struct wait *wait;
};

static bool ends_before(const void *item, const void *wanted)
{
    const struct timed_wait *timed = item;
    const struct wait *wait = wanted;
    return timed->alarm_us != wait->alarm_us ? timed->alarm_us < wait->alarm_us
                                             : timed->wait->serial < wait->serial;
}

static struct ordered_place place_of(const struct clients *clients, const struct wait *wait)
{
    return ordered_search(&clients->waits.timed, ends_before, wait);
}

/* INT64_MAX is none. */
static void set_alarm(struct clients *clients, struct wait *wait, int64_t alarm_us)
{
    if (wait->alarm_us != INT64_MAX)
        ordered_remove(&clients->waits.timed, clients->heap, place_of(clients, wait));
    wait->alarm_us = alarm_us;
    if (alarm_us == INT64_MAX)
        return;
    struct timed_wait *timed = ordered_insert(&clients->waits.timed, clients->heap,
                                              place_of(clients, wait), sizeof *timed);
    *timed = (struct timed_wait){alarm_us, wait};
}

static int64_t time_after(const struct clients *clients, int64_t span_ms)
{
    int64_t now_us = clients->state->now_us;
    return span_ms < (INT64_MAX - now_us) / 1000 ? now_us + span_ms * 1000 : INT64_MAX;
}

void wait_begin(struct client *client, struct wait *wait, int64_t timeout_ms)
{
    struct clients *clients = client->clients;
    client->wait = wait;
    if (client->state == CLIENT_READY)
        client->state = CLIENT_WAITING;
    clients->waits.count++;
    wait->client = client;
    wait->until_us = timeout_ms != NO_TIMEOUT ? time_after(clients, timeout_ms) : INT64_MAX;
    wait->serial = ++clients->waits.last_serial;
    wait->alarm_us = INT64_MAX;
    set_alarm(clients, wait, wait->until_us);
}

void wait_remind(struct client *client, int64_t after_ms)
{
    struct wait *wait = client->wait;
    int64_t alarm_us = time_after(client->clients, after_ms);
    set_alarm(client->clients, wait, alarm_us < wait->until_us ? alarm_us : wait->until_us);
}

void wait_end(struct client *client)
{
    struct clients *clients = client->clients;
    set_alarm(clients, client->wait, INT64_MAX);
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
           first->alarm_us <= clients->state->now_us) {
        struct wait *wait = first->wait;
        if (wait->alarm_us == wait->until_us) {
            wait_interrupt(wait->client, NULL);
        } else {
            set_alarm(clients, wait, wait->until_us);
            wait->on_reminder(wait, wait->client);
        }
    }
    return first != NULL ? first->alarm_us : INT64_MAX;
}
