#include "node/clients/pubsub/pubsub.h"

#include "node/clients/client/output.h"
#include "proto/glob.h"

void pubsub_init(struct pubsub *pubsub, const struct clients *clients)
{
    *pubsub = (struct pubsub){.config = clients->config};
    for (enum channel_kind kind = 0; kind < CHANNEL_KINDS; kind++)
        topics_init(&pubsub->channels[kind], clients);
}

void pubsub_forget(struct client *client)
{
    for (enum channel_kind kind = 0; kind < CHANNEL_KINDS; kind++)
        interest_remove_all(&client->channels[kind]);
}

struct delivery {
    struct slice channel;
    struct slice message;
    size_t receiver_count;
};

static void send_to_subscribers(struct delivery *delivery, const struct topic *topic,
                                enum channel_kind kind)
{
    static const char *const labels[CHANNEL_KINDS] = {"message", "pmessage", "smessage"};
    const struct interest *each;
    TAILQ_FOREACH (each, &topic->interests.items, in_topic) {
        struct reply *reply = client_push(each->client);
        if (reply == NULL)
            continue;
        reply_push(reply, kind == CHANNEL_PATTERN ? 4 : 3);
        reply_text(reply, labels[kind]);
        if (kind == CHANNEL_PATTERN)
            reply_bulk(reply, topic_name(topic));
        reply_bulk(reply, delivery->channel);
        reply_bulk(reply, delivery->message);
        client_pushed(each->client);
        delivery->receiver_count++;
    }
}

static void send_if_matching(void *context, struct topic *pattern)
{
    struct delivery *delivery = context;
    if (glob_match(topic_name(pattern), delivery->channel))
        send_to_subscribers(delivery, pattern, CHANNEL_PATTERN);
}

size_t pubsub_deliver(struct pubsub *pubsub, struct slice channel, struct slice message,
                      bool is_shard)
{
    struct delivery delivery = {channel, message, 0};
    enum channel_kind kind = is_shard ? CHANNEL_SHARD : CHANNEL_PLAIN;
    const struct topic *topic = topics_find(&pubsub->channels[kind], channel);
    if (topic != NULL)
        send_to_subscribers(&delivery, topic, kind);
    if (!is_shard)
        topics_each(&pubsub->channels[CHANNEL_PATTERN], send_if_matching, &delivery);
    return delivery.receiver_count;
}
