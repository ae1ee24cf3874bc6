#include "node/clients/tracking/broadcast.h"

#include "node/access/check.h"
#include "node/clients/tracking/send.h"

enum {
    /* A script can change any number of keys in one turn. Past this, they go early. */
    GATHERED_BYTES_MAX = 1 << 20
};

void tracking_plan_broadcast(struct tracking *tracking, struct slice key, uint64_t writer_id)
{
    struct entry *entry = index_find_entry(&tracking->changed, key);
    if (entry != NULL) {
        if (id_at(entry, 0) != writer_id)
            memset(entry_value_bytes(entry), NO_CLIENT, sizeof writer_id);
        return;
    }
    index_add(&tracking->changed, key, id_bytes(&writer_id));
    tracking->changed_bytes += TRACKED_KEY_BYTES + key.len;
    if (tracking->changed_bytes >= GATHERED_BYTES_MAX)
        tracking_broadcast(tracking);
}

struct broadcast {
    struct slice prefix;
    struct buffer entries; /* const struct entry *, of the changed keys with that prefix */
    struct buffer keys;    /* struct slice */
    const struct table *changed;
};

static void gather_key(void *context, struct entry *entry)
{
    struct broadcast *broadcast = context;
    struct slice key = entry_key(entry);
    if (key.len >= broadcast->prefix.len &&
        memcmp(key.data, broadcast->prefix.data, broadcast->prefix.len) == 0)
        *BUFFER_PUSH(&broadcast->entries, const struct entry *) = entry;
}

static void broadcast_to(struct client *client, struct broadcast *broadcast)
{
    const struct entry **entries = BUFFER_ITEMS(&broadcast->entries, const struct entry *);
    broadcast->keys.len = 0;
    for (size_t i = 0; i < BUFFER_COUNT(&broadcast->entries, const struct entry *); i++)
        if (tracking_wants(client, id_at(entries[i], 0)) &&
            acl_may_read_key(client->user, entry_key(entries[i])))
            *BUFFER_PUSH(&broadcast->keys, struct slice) = entry_key(entries[i]);
    if (broadcast->keys.len > 0)
        tracking_send(client, BUFFER_ITEMS(&broadcast->keys, struct slice),
                      BUFFER_COUNT(&broadcast->keys, struct slice));
}

static void broadcast_prefix(void *context, struct topic *topic)
{
    struct broadcast *broadcast = context;
    broadcast->prefix = topic_name(topic);
    broadcast->entries.len = 0;
    table_each(broadcast->changed, gather_key, broadcast);
    struct interest *interest;
    TAILQ_FOREACH (interest, &topic->interests.items, in_topic)
        broadcast_to(interest->client, broadcast);
}

static void free_entry(void *heap, struct entry *entry)
{
    entry_free(heap, entry);
}

void tracking_broadcast(struct tracking *tracking)
{
    struct broadcast broadcast = {.changed = &tracking->changed};
    topics_each(&tracking->prefixes, broadcast_prefix, &broadcast);
    buffer_free(&broadcast.entries);
    buffer_free(&broadcast.keys);
    tracking->changed_bytes = 0;
    table_release(&tracking->changed, free_entry, tracking->all->heap, &(size_t){SIZE_MAX});
}
