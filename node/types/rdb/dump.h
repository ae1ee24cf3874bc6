/* Writes stored values as RDB. Members with a deadline before hiding_ms are left out. Times
 * are written as dates, by the offset of the store. */
#pragma once

#include "node/store/keyspace/store.h"
#include "proto/rdb/output.h"
#include "proto/rdb/write.h"

/* How far a value has been written. All zeroes at the start; the type gives it meaning. */
struct rdb_cursor {
    bool has_begun;
    uint64_t position[8];
};

struct rdb_dump {
    struct rdb_writer *writer;
    const struct store *store;
    const struct entry *entry;
    int64_t hiding_ms;
    bool has_key;
    size_t stop_len; /* a slice ends soon after the output has this length */
    struct rdb_cursor cursor;
};

/* For a file, with its due members: the lowest version that loses nothing of the value. If a reader
 * of `version_max` cannot take that, the lowest that holds the value at all. */
enum rdb_version rdb_version_for(const struct entry *entry, enum rdb_version version_max);
/* Writes something, and goes on until the slice is full. True at the value's end. Between calls the
 * value must not change, but its blocks may move. */
bool rdb_dump_slice(struct rdb_dump *dump);
/* Appends a sealed payload, in the lowest version that loses nothing. */
void rdb_dump_payload(struct buffer *out, const struct store *store, const struct entry *entry,
                      int64_t hiding_ms);
/* The same, with nothing left out, in the lowest version that holds the value at all. */
void rdb_dump_portable_payload(struct buffer *out, const struct store *store,
                               const struct entry *entry);

/* For the types. */

static inline bool rdb_dump_is_full(const struct rdb_dump *dump)
{
    return dump->writer->out->len >= dump->stop_len;
}

/* What comes before the value: its code and, in a file, its key. */
void rdb_dump_head(const struct rdb_dump *dump, unsigned code);
/* The same for a form with listpacks, which raises the writer's version to one that has them. */
void rdb_dump_listpack_head(const struct rdb_dump *dump, unsigned code);
