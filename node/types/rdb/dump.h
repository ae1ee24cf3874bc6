/* Writes stored values as RDB. Members with a deadline before hiding_ms are left out. Times
 * are written as dates, by the offset of the store. */
#pragma once

#include "node/store/keyspace/store.h"
#include "proto/rdb/output.h"
#include "proto/rdb/write.h"

/* The lowest version that holds the value at all. */
enum rdb_version rdb_version_needed(const struct entry *entry, int64_t hiding_ms);
/* The type, the key and the value, as in a file. */
void rdb_dump_record(struct rdb_writer *writer, const struct store *store,
                     const struct entry *entry, int64_t hiding_ms);
/* Appends a sealed payload, in the lowest version that loses nothing. */
void rdb_dump_payload(struct buffer *out, const struct store *store, const struct entry *entry,
                      int64_t hiding_ms);
/* The same, with nothing left out, in the lowest version that holds the value at all. */
void rdb_dump_portable_payload(struct buffer *out, const struct store *store,
                               const struct entry *entry);

/* For the types. */

struct rdb_dump {
    struct rdb_writer *writer;
    const struct store *store;
    const struct entry *entry;
    int64_t hiding_ms;
    bool has_key;
};

/* What comes before the value: its code and, in a file, its key. */
void rdb_dump_head(const struct rdb_dump *dump, unsigned code);
