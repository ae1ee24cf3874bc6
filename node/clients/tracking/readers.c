#include "node/clients/tracking/readers.h"

#include "node/clients/client/budget.h"
#include "node/clients/tracking/send.h"

static size_t id_count(const struct entry *entry)
{
    return entry_value(entry).len / sizeof(uint64_t);
}

static struct client *client_by_id(const struct tracking *tracking, uint64_t id)
{
    return index_find(&tracking->clients, id_bytes(&id));
}

static void tell_readers(struct tracking *tracking, struct entry *entry, uint64_t writer_id)
{
    struct slice key = entry_key(entry);
    for (size_t i = 0; i < id_count(entry); i++) {
        struct client *client = client_by_id(tracking, id_at(entry, i));
        if (client != NULL && !client->tracking->options.broadcast &&
            tracking_wants(client, writer_id))
            tracking_send(client, &key, 1);
    }
    tracking->reader_count -= id_count(entry);
    tracking->read_name_bytes -= key.len;
    index_remove(&tracking->readers, key);
}

void tracking_tell_readers(struct tracking *tracking, struct slice key, uint64_t writer_id)
{
    struct entry *entry = index_find_entry(&tracking->readers, key);
    if (entry != NULL)
        tell_readers(tracking, entry, writer_id);
}

static void list_entry(void *entries, struct entry *entry)
{
    *BUFFER_PUSH(entries, struct entry *) = entry;
}

void tracking_tell_readers_matching(struct tracking *tracking, key_filter_fn *matches,
                                    const void *context)
{
    struct buffer entries = {0};
    table_each(&tracking->readers, list_entry, &entries);
    for (size_t i = 0; i < BUFFER_COUNT(&entries, struct entry *); i++) {
        struct entry *entry = BUFFER_ITEMS(&entries, struct entry *)[i];
        if (matches(context, entry_key(entry)))
            tell_readers(tracking, entry, NO_CLIENT);
    }
    buffer_free(&entries);
}

void tracking_forget_readers(struct tracking *tracking)
{
    if (tracking->readers.count > 0)
        reclaim_table(tracking->all->reclaimer, &tracking->readers);
    tracking->reader_count = 0;
    tracking->read_name_bytes = 0;
}

static bool has_reader(const struct entry *entry, uint64_t id)
{
    size_t low = 0;
    for (size_t high = id_count(entry); low < high;) {
        size_t middle = low + (high - low) / 2;
        if (id_at(entry, middle) < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low < id_count(entry) && id_at(entry, low) == id;
}

/* Also drops the clients that have left, whenever the count reaches a power of two. */
static void add_reader(struct tracking *tracking, struct entry *entry, uint64_t id)
{
    const size_t count = id_count(entry);
    char *ids = entry_value_bytes(entry);
    size_t kept = count;
    if ((count & (count - 1)) == 0) {
        kept = 0;
        for (size_t i = 0; i < count; i++)
            if (client_by_id(tracking, id_at(entry, i)) != NULL)
                memmove(ids + kept++ * sizeof id, ids + i * sizeof id, sizeof id);
    }
    struct table *readers = &tracking->readers;
    entry = table_reshape(readers, table_hash(readers, entry_key(entry)), entry,
                          (kept + 1) * sizeof id, NO_DEADLINE, kept * sizeof id);
    size_t place = kept;
    while (place > 0 && id_at(entry, place - 1) > id)
        place--;
    ids = entry_value_bytes(entry) + place * sizeof id;
    memmove(ids + sizeof id, ids, (kept - place) * sizeof id);
    memcpy(ids, &id, sizeof id);
    tracking->reader_count += kept + 1 - count;
}

struct reading {
    struct tracking *tracking;
    const struct call *call;
};

static void remember_key(void *context, size_t position, enum key_access access)
{
    (void)access;
    const struct reading *reading = context;
    const struct call *call = reading->call;
    struct tracking *tracking = reading->tracking;
    struct entry *entry = index_find_entry(&tracking->readers, call->argv[position]);
    if (entry == NULL) {
        index_add(&tracking->readers, call->argv[position], id_bytes(&call->client->id));
        tracking->reader_count++;
        tracking->read_name_bytes += call->argv[position].len;
    } else if (!has_reader(entry, call->client->id)) {
        add_reader(tracking, entry, call->client->id);
    }
}

static bool has_too_many_readers(const struct tracking *tracking)
{
    size_t keys_max = tracking->all->config->tracking_table_max_keys;
    size_t bytes = tracking->read_name_bytes + tracking->readers.count * TRACKED_KEY_BYTES +
                   tracking->reader_count * sizeof(uint64_t);
    return (keys_max > 0 && tracking->readers.count > keys_max) ||
           bytes > client_budget_total_bytes(tracking->all) / 2;
}

void tracking_trim_readers(struct tracking *tracking, size_t steps)
{
    for (; steps > 0 && tracking->readers.count > 0 && has_too_many_readers(tracking); steps--)
        tell_readers(tracking, table_random(&tracking->readers, &tracking->random), NO_CLIENT);
}

void tracking_remember_keys(struct tracking *tracking, const struct call *call)
{
    size_t earlier_bytes = tracking->read_name_bytes;
    command_each_key(call->command->row, call->argv, call->argc, remember_key,
                     &(struct reading){tracking, call});
    /* One long name may take the room of many short ones. */
    tracking_trim_readers(tracking, call->argc + (tracking->read_name_bytes - earlier_bytes) /
                                                     TRACKED_KEY_BYTES);
}
