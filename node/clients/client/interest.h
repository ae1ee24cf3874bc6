/* Which clients care about which names: watched keys, awaited keys, channels and patterns. */
#pragma once

#include "node/clients/client/client.h"

struct interest {
    TAILQ_ENTRY(interest) in_topic;
    TAILQ_ENTRY(interest) in_client;
    struct topic *topic;
    struct client *client;
    unsigned database : 31; /* 0 for a channel */
    bool is_indexed : 1;
    unsigned seen_count; /* for WATCH: how many things that can expire the key had left */
};

/* A name that at least one client cares about. */
struct topic {
    struct interest_list interests; /* linked by in_topic */
    struct topics *owner;
    struct slice name;
    /* It has had more interests than are worth searching. Each is then in its client's
     * crowded_interests, unless it is among the first few of its list there. */
    bool is_crowded;
    bool is_ready; /* for an awaited key: it is among the ready ones */
};

struct topics {
    struct table by_name;
    uint64_t database_bits; /* a bit for each database that may have an interest, modulo 64 */
};

typedef void topic_fn(void *context, struct topic *topic);

void topics_init(struct topics *topics, const struct clients *clients);

static inline struct slice topic_name(const struct topic *topic)
{
    return topic->name;
}

static inline size_t topics_count(const struct topics *topics)
{
    return topics->by_name.count;
}

static inline bool topics_may_concern(const struct topics *topics, uint64_t database)
{
    return (topics->database_bits >> database % 64 & 1) != 0;
}

struct topic *topics_find(const struct topics *topics, struct slice name);
/* The visitor must not add or remove an interest. */
void topics_each(const struct topics *topics, topic_fn *visit, void *context);

/* own is the client's list for these topics, linked by in_client. All zeroes is an empty one. */
struct interest *interest_find(const struct topics *topics, const struct interest_list *own,
                               unsigned database, struct slice name);
/* NULL if the client had that interest already, or is closed, as it may be for having too many. */
struct interest *interest_add(struct topics *topics, struct interest_list *own,
                              struct client *client, unsigned database, struct slice name);
void interest_remove(struct interest_list *own, struct interest *interest);
void interest_remove_all(struct interest_list *own);
