#include "node/clients/client/interest.h"

#include "node/clients/client/budget.h"
#include "node/store/table/index.h"
#include "proto/memory.h"

enum {
    SEARCH_DEPTH = 8
};

static const size_t INTEREST_BYTES = sizeof(struct interest) + sizeof(struct topic);

void topics_init(struct topics *topics, const struct clients *clients)
{
    table_init(&topics->by_name, clients->heap, clients->store->seed);
    topics->database_bits = 0;
}

struct topic *topics_find(const struct topics *topics, struct slice name)
{
    return index_find(&topics->by_name, name);
}

struct topic_visitor {
    topic_fn *visit;
    void *context;
};

static void visit_topic(void *context, struct entry *entry)
{
    const struct topic_visitor *visitor = context;
    visitor->visit(visitor->context, entry_pointer(entry));
}

void topics_each(const struct topics *topics, topic_fn *visit, void *context)
{
    table_each(&topics->by_name, visit_topic, &(struct topic_visitor){visit, context});
}

struct interest_key {
    const struct topic *topic;
    uint64_t database;
};

static struct slice bytes_of(const struct interest_key *key)
{
    return (struct slice){(const char *)key, sizeof *key};
}

static struct interest *search(const struct interest_list *list, bool is_clients,
                               const struct client *client, const struct interest_key *key)
{
    struct interest *each = TAILQ_FIRST(&list->items);
    for (size_t depth = 0; each != NULL && depth < SEARCH_DEPTH; depth++) {
        if (each->topic == key->topic && each->client == client && each->database == key->database)
            return each;
        each = is_clients ? TAILQ_NEXT(each, in_client) : TAILQ_NEXT(each, in_topic);
    }
    return NULL;
}

/* One client may have many topics, and one topic many clients. An interest only ever moves towards
 * the front of its lists. */
static struct interest *find_in(const struct topic *topic, const struct interest_list *own,
                                unsigned database)
{
    if (topic == NULL || own->count == 0)
        return NULL;
    const struct client *client = TAILQ_FIRST(&own->items)->client;
    struct interest_key key = {topic, database};
    if (own->count > SEARCH_DEPTH && !topic->is_crowded)
        return search(&topic->interests, false, client, &key);
    struct interest *found = search(own, true, client, &key);
    if (found == NULL && own->count > SEARCH_DEPTH && client->crowded_interests != NULL)
        found = index_find(client->crowded_interests, bytes_of(&key));
    return found;
}

struct interest *interest_find(const struct topics *topics, const struct interest_list *own,
                               unsigned database, struct slice name)
{
    return find_in(topics_find(topics, name), own, database);
}

static struct topic *create_topic(struct topics *topics, struct slice name)
{
    struct topic *topic = memory_zeroed(1, sizeof *topic);
    TAILQ_INIT(&topic->interests.items);
    topic->owner = topics;
    topic->name = index_put(&topics->by_name, name, topic);
    return topic;
}

/* A table for each client stays in the cache while its command adds many. */
static void add_to_index(struct interest *interest)
{
    struct client *client = interest->client;
    if (client->crowded_interests == NULL) {
        client->crowded_interests = memory_allocate(sizeof(struct table));
        table_init(client->crowded_interests, client->clients->heap, client->clients->store->seed);
    }
    index_put(client->crowded_interests,
              bytes_of(&(struct interest_key){interest->topic, interest->database}), interest);
    interest->is_indexed = true;
}

static void remove_from_index(const struct interest *interest)
{
    struct table **index = &interest->client->crowded_interests;
    index_remove(*index, bytes_of(&(struct interest_key){interest->topic, interest->database}));
    if ((*index)->count == 0) {
        free(*index);
        *index = NULL;
    }
}

static void make_crowded(struct topic *topic)
{
    topic->is_crowded = true;
    struct interest *each;
    TAILQ_FOREACH (each, &topic->interests.items, in_topic)
        add_to_index(each);
}

struct interest *interest_add(struct topics *topics, struct interest_list *own,
                              struct client *client, unsigned database, struct slice name)
{
    struct topic *topic = topics_find(topics, name);
    if (client->state == CLIENT_CLOSED || find_in(topic, own, database) != NULL)
        return NULL;
    if (topic == NULL)
        topic = create_topic(topics, name);
    if (own->count++ == 0)
        TAILQ_INIT(&own->items);
    if (++topic->interests.count > SEARCH_DEPTH && !topic->is_crowded)
        make_crowded(topic);
    struct interest *interest = memory_allocate(sizeof *interest);
    *interest = (struct interest){.topic = topic, .client = client, .database = database};
    if (topic->is_crowded && own->count > SEARCH_DEPTH)
        add_to_index(interest);
    topics->database_bits |= UINT64_C(1) << database % 64;
    TAILQ_INSERT_TAIL(&topic->interests.items, interest, in_topic);
    TAILQ_INSERT_TAIL(&own->items, interest, in_client);
    client->interest_bytes += INTEREST_BYTES;
    client->interest_name_bytes += name.len;
    client_budget_note_growth(client);
    return interest;
}

void interest_remove(struct interest_list *own, struct interest *interest)
{
    struct topic *topic = interest->topic;
    TAILQ_REMOVE(&topic->interests.items, interest, in_topic);
    TAILQ_REMOVE(&own->items, interest, in_client);
    own->count--;
    interest->client->interest_bytes -= INTEREST_BYTES;
    interest->client->interest_name_bytes -= topic->name.len;
    if (interest->is_indexed)
        remove_from_index(interest);
    free(interest);
    if (--topic->interests.count > 0)
        return;
    index_remove(&topic->owner->by_name, topic->name);
    if (topics_count(topic->owner) == 0)
        topic->owner->database_bits = 0;
    free(topic);
}

void interest_remove_all(struct interest_list *own)
{
    for (struct interest *each = TAILQ_FIRST(&own->items), *next; each != NULL; each = next) {
        next = TAILQ_NEXT(each, in_client);
        interest_remove(own, each);
    }
}
