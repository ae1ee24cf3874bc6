/* What a stream remembers of its producers, by which XADD IDMP knows a repeat. Read the structs
 * freely, and change them only through the calls here, which emit what they do.
 *
 * A record is due once the date in its entry's id is duration_s old. The key's alarm brings expiry
 * here, as it does for a hash's fields. Each producer's records go oldest first. */
#pragma once

#include "node/types/stream/storage/stream.h"

enum {
    STREAM_DURATION_MAX_S = 86400,
    STREAM_RECORDS_MAX = 10000,
};

struct stream_idempotence {
    uint64_t duration_s;
    uint64_t records_max; /* of each producer */
    uint64_t added_count;
    uint64_t duplicate_count;
};

struct stream_record {
    struct stream_id id;
    struct slice name; /* the idempotent id */
};

/* Has at least one record. */
struct stream_producer {
    struct slice name;
    struct deque records;   /* struct stream_record, oldest first */
    struct ordered by_hash; /* uint64_t: 32 bits of a record's hash, and then its serial number */
    uint32_t first_serial;
    uint64_t listed_ms; /* in by_age: no later than its oldest record */
};

struct stream_producers {
    struct stream_idempotence state;
    struct ordered by_name; /* struct stream_producer * */
    struct ordered by_age;  /* the same */
    size_t record_count;
    uint64_t seed;
};

/* If it has none: empty ones, with Redis's default settings. Files rely on those. */
const struct stream_producers *stream_producers_of(const struct stream *stream);

static inline struct stream_producer *stream_next_producer(const struct stream_producers *producers,
                                                           struct ordered_place *place)
{
    struct stream_producer **item = ordered_next(&producers->by_name, place);
    return item != NULL ? *item : NULL;
}

static inline bool stream_settings_are_valid(struct stream_idempotence state)
{
    return state.duration_s - 1 < STREAM_DURATION_MAX_S &&
           state.records_max - 1 < STREAM_RECORDS_MAX;
}

static inline bool stream_settings_equal(struct stream_idempotence a, struct stream_idempotence b)
{
    return a.duration_s == b.duration_s && a.records_max == b.records_max;
}

/* Other settings than before drop all records. */
void stream_set_idempotence(struct key_ref *ref, struct stream_idempotence state);
/* NULL if there is none. Valid until the records change. */
const struct stream_record *stream_find_record(const struct stream *stream, struct slice producer,
                                               struct slice name);
/* The producer's oldest record goes if it has too many. A record of the same name goes too, with
 * all before it: Redis has then expired them, which it tells nobody. */
void stream_remember(struct key_ref *ref, struct slice producer, struct stream_record record);
/* Leaves the producer so many of its newest records. False if it had no more than that. */
bool stream_forget(struct key_ref *ref, struct slice producer, size_t kept_count);
/* Forgets a bounded number of records that are due. */
void stream_forget_due(struct key_ref *ref);
