/* What the coordinator holds for one shard, under PREFIX/shards/NAME. It is JSON:
 *
 *   {"format": 1, "cluster": "9f0c3a1e5b7d2468", "epoch": 7, "primary": "10.0.0.1:6379",
 *    "members": [{"name": "10.0.0.1:6379", "id": "5d1e0b7a93c4f286", "in_sync": true}],
 *    "slots": [[0, 5460]], "slot_changes": 1}
 */
#pragma once

#include "proto/buffer.h"
#include "proto/slots.h"

enum {
    MEMBERS_MAX = 32,
    MEMBER_NAME_MAX = 263,
};

struct shard_member {
    char name[MEMBER_NAME_MAX + 1]; /* host:port, where it listens; an IPv6 host has no brackets */
    uint64_t id;                    /* of its process when it was last recorded */
    bool is_in_sync;
};

/* All zeroes is a record without members. */
struct shard_record {
    uint64_t cluster_id;
    uint64_t epoch;          /* rises with each new primary */
    uint64_t promoted_epoch; /* the last that an operator began, as "promoted"; or 0 */
    struct buffer members;   /* of struct shard_member */
    size_t primary;          /* among the members; it is in sync */
    struct slot_set slots;
    uint64_t slot_change_count; /* its moves and assignments, as "slot_changes" */
};

static inline struct shard_member *record_members(const struct shard_record *record)
{
    return BUFFER_ITEMS(&record->members, struct shard_member);
}

static inline size_t record_member_count(const struct shard_record *record)
{
    return BUFFER_COUNT(&record->members, struct shard_member);
}

static inline struct shard_member *record_primary(const struct shard_record *record)
{
    return &record_members(record)[record->primary];
}

/* NULL if there is none of that name. */
struct shard_member *record_find_member(const struct shard_record *record, struct slice name);
/* False unless the name is a printable host, a colon and a port. */
bool member_name_split(struct slice name, struct slice *host, int *port);

void record_encode(const struct shard_record *record, struct buffer *json);
/* On failure, appends the cause and leaves nothing to free. */
bool record_decode(struct slice json, struct shard_record *record, struct buffer *error);
struct shard_record record_copy(const struct shard_record *record);
void record_free(struct shard_record *record);
