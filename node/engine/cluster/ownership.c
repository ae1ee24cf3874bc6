#include "node/engine/cluster/ownership.h"

#include "node/clients/client/output.h"
#include "node/clients/tracking/tracking.h"

enum {
    RETRY_US = 10 * US_PER_MS
};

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
    slot_set_add(&engine->cluster->departed, left);
    engine->cluster->has_stranded = true;
}

/* False if the client has to wait until the directory says where its slot has gone. */
static bool redirect_if_stranded(struct engine *engine, struct client *client)
{
    unsigned slot = slot_of_key(topic_name(TAILQ_FIRST(&blocked_of(client)->keys.items)->topic));
    if (slot_set_has(&engine->cluster->served, slot))
        return true;
    const struct directory_entry *owner = cluster_other_owner(engine, slot);
    if (owner == NULL && (cluster_map(engine)->owners[slot] != NULL || cluster_is_settling(engine)))
        return false;
    struct buffer error = {0};
    if (owner != NULL)
        buffer_printf(&error, MOVED_FORMAT, slot, record_primary(&owner->record)->name);
    else
        buffer_printf(&error, ERR_SLOT_NOT_SERVED);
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
    cluster->is_all_open = slot_set_count(&cluster->open) == SLOT_COUNT;
    cluster->is_holding = !slot_set_is_empty(held);
    cluster->changed_at_us = engine->state.now_us;
    if (!slot_set_is_empty(&left) && engine->config->cluster_enabled)
        tell_of_departure(engine, &left);
    redirect_stranded(engine);
    clients_unpark(&engine->clients);
}

void cluster_set_slots(struct engine *engine, const struct slot_set *served,
                       const struct slot_set *held)
{
    if (engine->cluster->slots_version != engine->store->slots_version)
        clients_unpark(&engine->clients);
    engine->cluster->slots_version = engine->store->slots_version;
    engine->cluster->follows_record = false;
    set_slots(engine, served, held);
}

static void follow_directory(struct engine *engine)
{
    struct cluster *cluster = engine->cluster;
    const struct directory_entry *own = cluster_own_shard(engine);
    cluster->seen_change_count = engine->directory.change_count;
    if (own == NULL || own->revision == cluster->seen_revision)
        return;
    cluster->seen_revision = own->revision;
    cluster->changed_at_us = engine->state.now_us;
    if (cluster->follows_record)
        set_slots(engine, &own->record.slots, &(struct slot_set){0});
}

int64_t cluster_review_slots(struct engine *engine)
{
    struct cluster *cluster = engine->cluster;
    bool has_news = cluster->seen_change_count != engine->directory.change_count;
    if (has_news)
        follow_directory(engine);
    if (replication_upstream_is(&engine->sync.replication, LINK_FOLLOWING))
        cluster->changed_at_us = engine->state.now_us;
    if (!cluster->has_stranded && !cluster->has_unrouted)
        return NEVER;
    if (has_news || engine->state.now_us >= cluster->retry_at_us) {
        cluster->retry_at_us = engine->state.now_us + RETRY_US;
        cluster->has_unrouted = false;
        redirect_stranded(engine);
        clients_unpark(&engine->clients);
    }
    return cluster->retry_at_us;
}
