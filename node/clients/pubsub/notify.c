#include "node/clients/pubsub/notify.h"

#include "proto/number.h"

static const struct {
    struct slice name;
    char class;
} EVENT_ROWS[EVENT_COUNT] = {
#define X(constant, name, class) {{name, sizeof(name) - 1}, class},
    EVENTS(X)
#undef X
};

static void publish(struct pubsub *pubsub, struct slice prefix, unsigned database,
                    struct slice subject, struct slice message)
{
    char room[NUMBER_TEXT_MAX];
    struct buffer channel = {0};
    buffer_append(&channel, prefix);
    buffer_append(&channel, number_format_unsigned(room, database));
    buffer_append(&channel, SLICE("__:"));
    buffer_append(&channel, subject);
    pubsub_deliver(pubsub, buffer_slice(&channel), message, false);
    buffer_free(&channel);
}

void notify_event(struct pubsub *pubsub, enum event event, unsigned database, struct slice key)
{
    uint64_t wanted = pubsub->config->notify_keyspace_events;
    if (event == EVENT_NONE || (wanted & NOTIFY_BIT(EVENT_ROWS[event].class)) == 0)
        return;
    if ((wanted & NOTIFY_BIT('K')) != 0)
        publish(pubsub, SLICE("__keyspace@"), database, key, EVENT_ROWS[event].name);
    if ((wanted & NOTIFY_BIT('E')) != 0)
        publish(pubsub, SLICE("__keyevent@"), database, EVENT_ROWS[event].name, key);
}

void notify_change(struct pubsub *pubsub, const struct change *change)
{
    if (topics_count(&pubsub->channels[CHANNEL_PLAIN]) +
            topics_count(&pubsub->channels[CHANNEL_PATTERN]) ==
        0)
        return;
    bool has_target = change->kind == CHANGE_RENAME || change->kind == CHANGE_COPY;
    unsigned database = has_target ? (unsigned)change->detail : change->database;
    struct slice key = has_target ? change->member : change->key;
    if (change->adds_key)
        notify_event(pubsub, EVENT_NEW, database, key);
    notify_event(pubsub, change->event, change->database, change->key);

    if (change->event == EVENT_SET_AND_EXPIRE)
        notify_event(pubsub, EVENT_EXPIRE, database, key);
    else if (change->kind == CHANGE_COPY)
        notify_event(pubsub, EVENT_COPY_TO, database, key);
    else if (change->kind == CHANGE_RENAME)
        notify_event(pubsub, change->event == EVENT_MOVE_FROM ? EVENT_MOVE_TO : EVENT_RENAME_TO,
                     database, key);
}
