/* The records of all shards, as this node last heard of them. */
#pragma once

#include "proto/shard_record.h"
#include "replication/membership/coordinator.h"

#include <sys/queue.h>

struct directory_entry {
    char *name;
    int64_t revision; /* of the last change that was heard of */
    bool is_deleted;
    /* The last sound record, which has no members if there never was one. */
    struct shard_record record;
    struct buffer fault;   /* what is wrong with the value at that revision, if anything */
    size_t number;         /* how many entries there were before it */
    uint64_t change_count; /* the directory's, after its last change */
    LIST_ENTRY(directory_entry) by_change;
};

/* All zeroes is an empty one. */
struct directory {
    struct buffer entries; /* of struct directory_entry *, in order of their names */
    uint64_t change_count;
    LIST_HEAD(, directory_entry) by_change; /* the latest first */
};

/* Takes all of them as they are, also where a revision has gone back. */
void directory_take_snapshot(struct directory *directory, const struct coordinator_entry *entries,
                             size_t count);
/* Passes by what is no news. */
void directory_take_changes(struct directory *directory, const struct coordinator_entry *entries,
                            size_t count);
void directory_free(struct directory *directory);

/* NULL if that shard was never heard of. An entry lasts as long as the directory. */
struct directory_entry *directory_find(const struct directory *directory, struct slice name);

static inline size_t directory_count(const struct directory *directory)
{
    return BUFFER_COUNT(&directory->entries, struct directory_entry *);
}

static inline struct directory_entry *directory_at(const struct directory *directory, size_t index)
{
    return BUFFER_ITEMS(&directory->entries, struct directory_entry *)[index];
}

/* Whether the shard exists, and its record can be used. */
static inline bool directory_entry_has_record(const struct directory_entry *entry)
{
    return !entry->is_deleted && record_member_count(&entry->record) > 0;
}
