/* Writes what surrounds the values of RDB files and DUMP payloads. */
#pragma once

#include "proto/rdb/format.h"

struct rdb_writer {
    struct buffer *out;
    enum rdb_version version;
    bool compresses;
};

/* Files: the header, records, and the end. */

void rdb_write_header(struct rdb_writer *writer);
void rdb_write_note(struct rdb_writer *writer, struct slice name, struct slice value);
void rdb_write_function(struct rdb_writer *writer, struct slice source);
void rdb_write_database(struct rdb_writer *writer, unsigned database, size_t key_count,
                        size_t deadline_count);
/* Before a key that has one. */
void rdb_write_deadline(struct rdb_writer *writer, int64_t deadline_ms);
/* The checksum is that of the bytes that have been taken out of the buffer so far. */
void rdb_write_end(struct rdb_writer *writer, uint64_t checksum);

/* Payloads: one value without a key, or functions; then the seal, which covers all from `start`. */

void rdb_write_seal(struct rdb_writer *writer, size_t start);

void rdb_write_string(struct rdb_writer *writer, struct slice text);
