#include "node/engine/cluster/ownership.h"

#include "node/clients/client/output.h"
#include "node/clients/tracking/tracking.h"

static bool is_in(const void *slots, struct slice key)
{
    return slot_set_has(slots, slot_of_key(key));
}

static void break_watches(void *left, struct topic *key)
{
    if (!is_in(left, topic_name(key)))
        return;
    const struct interest *watch;
    TAILQ_FOREACH (watch, &key->interests.items, in_topic)
        watch->client->transaction.watch_broken = true;
}

static void end_subscriptions(struct client *client, const struct slot_set *left)
{
    struct interest_list *own = &client->channels[CHANNEL_SHARD];
    for (struct interest *each = TAILQ_FIRST(&own->items), *next; each != NULL; each = next) {
        next = TAILQ_NEXT(each, in_client);
        if (!is_in(left, topic_name(each->topic)))
            continue;
        struct reply *push = client_push(client);
        if (push != NULL) {
            reply_push(push, 3);
            reply_text(push, "sunsubscribe");
            reply_bulk(push, topic_name(each->topic));
            reply_integer(push, (int64_t)own->count - 1);
            client_pushed(client);
        }
        interest_remove(own, each);
    }
}

static void tell_of_departure(struct engine *engine, struct slot_set *left)
{
    topics_each(&engine->watched_keys, break_watches, left);
    tracking_invalidate_matching(engine->tracking, is_in, left);
    struct client *client;
    TAILQ_FOREACH (client, &engine->clients.all, in_all)
        end_subscriptions(client, left);
    engine->cluster->has_stranded = true;
}

/* False if the client has to wait until the directory says where its slot has gone. */
static bool redirect_if_stranded(struct engine *engine, struct client *client)
{
    unsigned slot = slot_of_key(topic_name(TAILQ_FIRST(&blocked_of(client)->keys.items)->topic));
    if (slot_set_has(&engine->cluster->served, slot))
        return true;
    const struct directory_entry *owner = cluster_other_owner(engine, slot);
    if (owner == NULL)
        return false;
    struct buffer error = {0};
    buffer_printf(&error, "MOVED %u %s", slot, record_primary(&owner->record)->name);
    wait_interrupt(client, error.data);
    buffer_free(&error);
    return true;
}

static void redirect_stranded(struct engine *engine)
{
    if (!engine->cluster->has_stranded)
        return;
    engine->cluster->has_stranded = false;
    struct client *client;
    TAILQ_FOREACH (client, &engine->clients.all, in_all) {
        if (client_is_blocked_on_keys(client) && blocked_of(client)->keys.count > 0 &&
            !redirect_if_stranded(engine, client))
            engine->cluster->has_stranded = true;
    }
}

static void set_slots(struct engine *engine, const struct slot_set *served,
                      const struct slot_set *held)
{
    struct cluster *cluster = engine->cluster;
    if (memcmp(served, &cluster->served, sizeof *served) == 0 &&
        memcmp(held, &cluster->held, sizeof *held) == 0)
        return;
    struct slot_set left = cluster->served;
    slot_set_remove(&left, served);
    cluster->served = cluster->open = *served;
    cluster->held = *held;
    slot_set_remove(&cluster->open, held);
    if (slot_set_count(&left) > 0)
        tell_of_departure(engine, &left);
    redirect_stranded(engine);
    clients_unpark(&engine->clients);
}

void cluster_set_slots(struct engine *engine, const struct slot_set *served,
                       const struct slot_set *held)
{
    engine->cluster->follows_record = false;
    set_slots(engine, served, held);
}

void cluster_follow_directory(struct engine *engine)
{
    struct cluster *cluster = engine->cluster;
    if (cluster->seen_change_count == engine->directory.change_count || engine->state.busy != NULL)
        return;
    cluster->seen_change_count = engine->directory.change_count;
    const struct directory_entry *own =
        directory_find(&engine->directory, slice_of(engine->config->shard));
    if (cluster->follows_record && own != NULL && directory_entry_has_record(own))
        set_slots(engine, &own->record.slots, &(struct slot_set){0});
    redirect_stranded(engine);
    clients_unpark(&engine->clients);
}
