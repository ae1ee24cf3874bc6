#include "node/clients/client/output.h"

#include "node/clients/client/budget.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    CHECKED_OUTPUT_LEN = 1024, /* a few short replies are never worth a look at the limits */
    THROTTLED_OUTPUT_LEN = 64 << 20,
    THROTTLED_UNAUTHENTICATED_LEN = 64 << 10,
};
#define PACING_PATIENCE_US 100000
#define REPLY_LEN_MAX ((size_t)2 << 30)

void client_mute_reply(struct client *client, size_t mark)
{
    if (client->reply_mode == REPLY_ON)
        return;
    client->reply.bytes.len = mark;
    if (client->reply_mode != REPLY_OFF)
        client->reply_mode = client->reply_mode == REPLY_SKIP_NEXT ? REPLY_SKIP : REPLY_ON;
}

static const struct output_limit *output_limit_of(const struct client *client)
{
    return &client->clients->config
                ->output_limits[client_is_subscribed(client) ? OUTPUT_PUBSUB : OUTPUT_NORMAL];
}

static size_t unread_len(const struct client *client)
{
    return client_output_len(client) + client->deferred_pushes.bytes.len;
}

/* Messages come whether or not it reads, so no throttle bounds them. A monitor or a tracking client
 * without a limit of its own is therefore held to that of a subscriber. */
static bool has_too_many_pushes(const struct client *client)
{
    size_t hard_bytes = client->clients->config->output_limits[OUTPUT_PUBSUB].hard_bytes;
    return hard_bytes > 0 && output_limit_of(client)->hard_bytes == 0 &&
           MIN(client->unread_push_len, unread_len(client)) >= hard_bytes;
}

static bool is_over_output_limit(struct client *client)
{
    const struct clients *clients = client->clients;
    const struct output_limit *limit = output_limit_of(client);
    size_t len = unread_len(client);
    if (client->reply.is_cut || (limit->hard_bytes > 0 && len >= limit->hard_bytes))
        return true;
    if (limit->soft_bytes == 0 || len < limit->soft_bytes) {
        client->over_soft_limit_since_us = 0;
        return false;
    }
    if (client->over_soft_limit_since_us == 0)
        client->over_soft_limit_since_us = clients->state->now_us;
    return (clients->state->now_us - client->over_soft_limit_since_us) / 1000000 >
           limit->soft_seconds;
}

static void close_over_limit(struct client *client)
{
    if (client->state == CLIENT_CLOSED)
        return;
    log_warning(client->clients->log,
                "Closing client id=%" PRIu64
                " addr=%s: %zu unread bytes pass client-output-buffer-limit",
                client->id, client->address, unread_len(client));
    client->clients->stats.output_limit_closes++;
    client_close(client);
}

void client_enforce_output_limit(struct client *client)
{
    if (client->reply.is_cut && client->reply.len_max == client_budget_bytes(client))
        client_budget_evict(client, client->reply.len_max);
    else if (is_over_output_limit(client))
        close_over_limit(client);
}

static void enforce_limits(struct client *client)
{
    client_enforce_output_limit(client);
    client_budget_note_growth(client);
}

void client_replied(struct client *client)
{
    client_attend(client);
    if (client_output_len(client) >= CHECKED_OUTPUT_LEN || client->reply.is_cut)
        enforce_limits(client);
}

void client_limit_reply(struct client *client)
{
    size_t hard_bytes = output_limit_of(client)->hard_bytes;
    client->reply.len_max =
        MIN(hard_bytes > 0 ? hard_bytes : REPLY_LEN_MAX, client_budget_bytes(client));
}

static struct reply *push_target(struct client *client)
{
    return client == client->clients->current ? &client->deferred_pushes : &client->reply;
}

struct reply *client_push(struct client *client)
{
    if (client->state == CLIENT_CLOSED)
        return NULL;
    /* The limits may have changed since its last command. */
    client_limit_reply(client);
    client->unread_push_len = MIN(client->unread_push_len, unread_len(client));
    struct reply *target = push_target(client);
    target->resp3 = client->reply.resp3;
    client->clients->push_mark = target->bytes.len;
    return target;
}

void client_pushed(struct client *client)
{
    client->unread_push_len += push_target(client)->bytes.len - client->clients->push_mark;
    client_attend(client);
    if (unread_len(client) < CHECKED_OUTPUT_LEN && !client->reply.is_cut)
        return;
    enforce_limits(client);
    if (has_too_many_pushes(client))
        close_over_limit(client);
}

void client_send_deferred_pushes(struct client *client)
{
    if (client->state != CLIENT_CLOSED)
        buffer_append(&client->reply.bytes, buffer_slice(&client->deferred_pushes.bytes));
    buffer_free(&client->deferred_pushes.bytes);
}

bool client_is_behind(const struct client *client)
{
    const struct output_limit *limit = &client->clients->config->output_limits[OUTPUT_NORMAL];
    bool has_limit = limit->hard_bytes > 0 || limit->soft_bytes > 0;
    return client_output_len(client) >= THROTTLED_OUTPUT_LEN && !has_limit;
}

void client_throttle_if_behind(struct client *client)
{
    size_t len = client_output_len(client);
    /* A reply must be about to go out: the throttle ends when the socket has written it. */
    if (len < THROTTLED_UNAUTHENTICATED_LEN || client->reply.bytes.len == 0 ||
        client->state != CLIENT_READY)
        return;
    if (client_needs_auth(client) || client_is_behind(client))
        client->state = CLIENT_THROTTLED;
}

void client_pace(struct client *client)
{
    if (client->state != CLIENT_READY)
        return;
    client->state = CLIENT_THROTTLED;
    client->clients->is_pacing = true;
}

void clients_review_pacing(struct clients *clients)
{
    if (!clients->is_pacing)
        return;
    clients->is_pacing = false;
    struct client *client;
    TAILQ_FOREACH (client, &clients->all, in_all) {
        bool is_paced = client->state == CLIENT_THROTTLED && !client->is_session &&
                        !client_needs_auth(client) && !client_is_behind(client);
        if (is_paced && clients->state->now_us - client->active_at_us >= PACING_PATIENCE_US) {
            client->reads_slowly = true;
            client->state = CLIENT_READY;
            client_attend(client);
        }
        client->reads_slowly &= client_output_len(client) > 0;
        clients->is_pacing |= is_paced || client->reads_slowly;
    }
}
