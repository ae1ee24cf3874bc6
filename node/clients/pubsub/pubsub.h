/* Delivers messages to subscribers. */
#pragma once

#include "node/clients/client/interest.h"

struct pubsub {
    const struct config *config;
    struct topics channels[CHANNEL_KINDS];
    size_t last_receiver_count; /* of the last CHANGE_PUBLISH */
    /* In a cluster: names a message that goes to all shards. The name is the change's member. */
    struct slice (*tag_message)(void *context);
    void *tag_context;
};

void pubsub_init(struct pubsub *pubsub, const struct clients *clients);
/* Ends all of its subscriptions, without a word. */
void pubsub_forget(struct client *client);

/* On this node only. Returns how many subscriptions got the message. */
size_t pubsub_deliver(struct pubsub *pubsub, struct slice channel, struct slice message,
                      bool is_shard);
