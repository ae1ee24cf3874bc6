/* Streams and their consumer groups. Read the structs freely, and change them only through the
 * calls here, which emit what they do. An empty stream keeps its key. */
#pragma once

#include "node/store/keyspace/date.h"
#include "node/store/keyspace/key.h"
#include "node/types/containers/ordered.h"
#include "node/types/stream/storage/entries.h"

enum {
    STREAM_READ_UNKNOWN = -1, /* for entries_read */
    STREAM_NEVER_ACTIVE = -1, /* for active_ms */
    /* Of an entry's names and values together, with ELEMENT_OVERHEAD_MAX for each. */
    STREAM_ENTRY_BYTES_MAX = 1 << 30,
};

struct stream_counters {
    struct stream_id last_id; /* no entry has a higher one */
    struct stream_id max_deleted_id;
    uint64_t entries_added;
};

struct stream {
    struct stream_entries entries;
    struct stream_counters counters;
    struct deque groups;                /* struct stream_group *, by name */
    struct stream_producers *producers; /* NULL until there is something to keep */
    bool is_filling;                    /* a walk has sent only some of the entries */
};

struct stream_position {
    struct stream_id last_id; /* delivered */
    int64_t entries_read;
};

/* Groups and consumers stay where they are until they are dropped, or compaction runs. */
struct stream_group {
    struct slice name;
    struct stream_position position;
    struct ordered pending;   /* struct stream_pending, by id */
    struct ordered consumers; /* struct stream_consumer *, by name */
    size_t released_count;
    uint64_t last_turn;
    struct ordered by_age; /* struct stream_age, of the released entries or of all */
    bool has_all_ages;
};

struct stream_consumer {
    struct slice name;
    int64_t seen_ms; /* may be set directly: merely asking for entries is no change to the data */
    int64_t active_ms;
    struct ordered pending; /* struct stream_id */
};

static inline int64_t stream_active_date(const struct store *store,
                                         const struct stream_consumer *consumer)
{
    return consumer->active_ms == STREAM_NEVER_ACTIVE ? STREAM_NEVER_ACTIVE
                                                      : date_from_time(store, consumer->active_ms);
}

/* The delivered_ms of a released entry: before any other, and shown as the date 0. */
#define STREAM_RELEASED_MS INT64_MIN

/* An entry that was delivered and is not acknowledged. It may have been deleted since. */
struct stream_pending {
    struct stream_id id;
    struct stream_consumer *consumer; /* NULL once XNACK has released it */
    int64_t delivered_ms;
    uint64_t delivery_count;
    /* Orders those of one millisecond. Each node counts for itself. In a put, 0 is the next. */
    uint64_t turn;
};

struct stream_age {
    int64_t delivered_ms;
    uint64_t turn;
    struct stream_id id;
};

static inline struct slice stream_owner_name(const struct stream_pending *pending)
{
    return pending->consumer != NULL ? pending->consumer->name : SLICE("");
}

/* XNACK FATAL sets the count to its limit, where it stays. */
static inline uint64_t stream_one_more_delivery(uint64_t count)
{
    return count + (count < INT64_MAX);
}

/* An empty stream where entry is NULL. */
const struct stream *stream_of(const struct entry *entry);

/* Entries. */

/* The id must be above last_id, which it becomes; entries_added counts it. Names and values take
 * turns in texts. */
void stream_add(struct key_ref *ref, struct stream_id id, const struct slice *texts,
                size_t field_count, enum event event);
bool stream_fields_fit(const struct slice *texts, size_t field_count);
/* False if there is no such entry. */
bool stream_delete(struct key_ref *ref, struct stream_id id);
/* Removes the first count entries, which must exist. */
void stream_trim(struct key_ref *ref, size_t count, enum event event);
/* last_id must not be below stream_top_id. */
void stream_set_counters(struct key_ref *ref, struct stream_counters counters);

/* Groups. A find gives NULL for what is absent, and a put adds it. */

static inline struct stream_group *stream_group_at(const struct stream *stream, size_t rank)
{
    return *(struct stream_group **)deque_at(&stream->groups, rank);
}

struct stream_group *stream_find_group(const struct stream *stream, struct slice name);
struct stream_group *stream_put_group(struct key_ref *ref, struct slice name,
                                      struct stream_position position);
bool stream_drop_group(struct key_ref *ref, struct slice name);

static inline struct stream_consumer *stream_next_consumer(const struct stream_group *group,
                                                           struct ordered_place *place)
{
    struct stream_consumer **item = ordered_next(&group->consumers, place);
    return item != NULL ? *item : NULL;
}

struct stream_consumer *stream_find_consumer(const struct stream_group *group, struct slice name);
struct stream_consumer *stream_put_consumer(struct key_ref *ref, struct stream_group *group,
                                            struct slice name, int64_t seen_ms, int64_t active_ms);
/* Its pending entries go with it. */
void stream_drop_consumer(struct key_ref *ref, struct stream_group *group,
                          struct stream_consumer *consumer);

/* Go through a consumer's pending entries, or the whole group's if it is NULL, from the first whose
 * id is at least this. A put that leaves an entry among them disturbs no place. */
struct ordered_place stream_seek_pending(const struct stream_group *group,
                                         const struct stream_consumer *consumer,
                                         struct stream_id id);
const struct stream_pending *stream_next_pending(const struct stream_group *group,
                                                 const struct stream_consumer *consumer,
                                                 struct ordered_place *place);
/* Valid until the group's pending entries change. */
const struct stream_pending *stream_find_pending(const struct stream_group *group,
                                                 struct stream_id id);
/* Takes the entry from another consumer, if need be. */
void stream_put_pending(struct key_ref *ref, struct stream_group *group,
                        struct stream_pending pending);
/* Puts all pending entries in by_age from now on. Few groups need it, and it is no change to the
 * data. */
void stream_index_ages(const struct key_ref *ref, struct stream_group *group);
/* In by_age, where the released entries come first. */
struct ordered_place stream_seek_released(const struct stream_group *group, uint64_t turn);
/* False if the entry was not pending. */
bool stream_acknowledge(struct key_ref *ref, struct stream_group *group, struct stream_id id);

struct stream_delivery {
    struct stream_position position;
    struct stream_consumer *consumer;
    int64_t time_ms;
    bool awaits_acknowledgement;
};

/* Moves the group on to an entry, and gives that to the consumer. */
void stream_deliver(struct key_ref *ref, struct stream_group *group,
                    const struct stream_delivery *delivery);
