/* Keyspace notifications. */
#pragma once

#include "node/clients/pubsub/pubsub.h"

/* Publishes the event if notify-keyspace-events asks for it. */
void notify_event(struct pubsub *pubsub, enum event event, unsigned database, struct slice key);
/* Publishes the events that a change stands for. */
void notify_change(struct pubsub *pubsub, const struct change *change);
