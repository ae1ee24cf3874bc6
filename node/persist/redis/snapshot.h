/* Loads an RDB file into an empty store, as its bytes arrive from a disk or from a primary.
 * Keys that are past their deadline are loaded too. */
#pragma once

#include "node/types/rdb/build.h"

struct held_string {
    unsigned database;
    size_t name_len;
    size_t value_len;
    int64_t deadline_ms;
};

struct redis_snapshot {
    struct rdb_builder builder;
    struct rdb_reader *reader;
    struct store *store;
    bool is_trial; /* set after opening: no value is kept, and only problems show */
    /* Optional: keys of other slots fare as in a trial, and so do those that the file hides. */
    const struct slot_set *only_slots;
    struct buffer text;
    unsigned stream_database; /* that the commands after it start on */
    bool is_from_redis_8;     /* or later */
    /* Optional: tables are sized ahead for up to so many keys. The file's counts must be exact. */
    uint64_t reservable_count;

    struct held_string held[PREFETCH_WINDOW];
    size_t held_count;
    struct buffer held_texts;
    struct slice repeated_key;
};

void redis_snapshot_open(struct redis_snapshot *snapshot, struct store *store);
/* As rdb_read_file. */
enum rdb_status redis_snapshot_read(struct redis_snapshot *snapshot, struct slice *bytes);
/* After RDB_BAD: appends the problem, and the key that it is in. */
void redis_snapshot_explain(const struct redis_snapshot *snapshot, struct buffer *cause);
/* Leaves the store to the caller. Does nothing to all zeroes. */
void redis_snapshot_close(struct redis_snapshot *snapshot);
