/* Turns drafts into the bytes of an RDB file: compresses, and keeps the checksum. */
#pragma once

#include "proto/rdb/compress.h"
#include "proto/rdb/write.h"

enum {
    RDB_PATCH_BYTES_MAX = 16,
    RDB_LENGTH_CLASSES = 32,
};

/* Bytes that were taken out before their value was known. */
struct rdb_patch {
    uint64_t offset;
    size_t len;
    char bytes[RDB_PATCH_BYTES_MAX];
};

/* All zeroes at the start. After each call, write `out` at the file's end, then the patches, and
 * call rdb_finisher_clear(). */
struct rdb_finisher {
    struct buffer out;
    struct buffer patches; /* struct rdb_patch */

    uint64_t cleared_len;
    uint64_t checksum; /* of so many bytes */
    uint64_t gap_offset;
    uint64_t long_left; /* of a long string's text */
    uint64_t long_start;
    uint32_t miss_counts[RDB_LENGTH_CLASSES]; /* of short strings in a row that did not shrink */
    struct compressor compressor;
};

/* Leaves room for the header, whose version is known only at the end. */
void rdb_finish_start(struct rdb_finisher *finisher);
void rdb_finish_draft(struct rdb_finisher *finisher, struct slice bytes,
                      const struct buffer *spans);
void rdb_finish_end(struct rdb_finisher *finisher, enum rdb_version version);
void rdb_finisher_clear(struct rdb_finisher *finisher);
void rdb_finisher_free(struct rdb_finisher *finisher);
