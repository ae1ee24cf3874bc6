/* Writes what surrounds the values of RDB files and DUMP payloads. */
#pragma once

#include "proto/rdb/format.h"

enum rdb_span_kind {
    SPAN_STRING,     /* the text, without its length */
    SPAN_COUNT,      /* no bytes: a length of `number`, or RDB_COUNT_UNKNOWN */
    SPAN_LATE_COUNT, /* no bytes: what that unknown one is */
    SPAN_LONG_START, /* no bytes: a compressed string of `number` bytes follows in pieces */
    SPAN_LONG_PIECE, /* its first `number` bytes repeat the end of the piece before */
};

#define RDB_COUNT_UNKNOWN UINT64_MAX

/* A stretch of a draft that is left for finish.h, so that another thread can do the slow work. */
struct rdb_span {
    enum rdb_span_kind kind;
    size_t offset;
    size_t len;
    uint64_t number;
};

/* With `spans` it writes the draft of a file. Without, it writes finished bytes, uncompressed. */
struct rdb_writer {
    struct buffer *out;
    enum rdb_version version;
    struct buffer *spans;  /* of struct rdb_span */
    struct buffer *packed; /* room to pack a collection in; NULL if the reader may be too old */
    size_t count_offset;
};

/* Files: the header and records. */

void rdb_write_header(struct buffer *out, enum rdb_version version);
void rdb_write_note(struct rdb_writer *writer, struct slice name, struct slice value);
void rdb_write_function(struct rdb_writer *writer, struct slice source);
void rdb_write_database(struct rdb_writer *writer, unsigned database);
void rdb_write_sizes(struct rdb_writer *writer, size_t key_count, size_t deadline_count);
/* Before a key that has one. */
void rdb_write_deadline(struct rdb_writer *writer, int64_t deadline_ms);

/* Payloads: one value without a key, or functions; then the seal, which covers all from `start`. */

void rdb_write_seal(struct rdb_writer *writer, size_t start);

/* Parts of values. */

void rdb_write_string(struct rdb_writer *writer, struct slice text);
/* Writes about so many more bytes of a string, and returns true at its end. `*progress` is 0 at
 * the start. */
bool rdb_write_string_piece(struct rdb_writer *writer, struct slice text, uint64_t *progress,
                            size_t len);
/* A count that is known only once the things are written. One at a time. */
void rdb_open_count(struct rdb_writer *writer);
void rdb_close_count(struct rdb_writer *writer, uint32_t count);
