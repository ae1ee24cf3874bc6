/* LZF, the compression of RDB's strings. On JSON and prose, liblzf takes 1.1 to 1.7 times as long
 * to compress and over twice as long to expand. Nor can it go on where an earlier piece ended. */
#pragma once

#include "proto/slice.h"

enum {
    COMPRESS_WINDOW_BYTES = 8192,
    COMPRESS_HASH_BITS = 16,
    EXPAND_SLACK_BYTES = 32,
};

/* Where each three bytes were seen last. Any contents will do at the start. */
struct compressor {
    uint16_t seen[1 << COMPRESS_HASH_BITS];
    uint16_t position;
};

static inline size_t compress_room_needed(size_t len)
{
    return len + len / 32 + 64;
}

/* Returns the length of the result, which may be more than the text's. The first `history_len`
 * bytes are left out: the reader has them already, from the piece before. */
size_t compress_piece(struct compressor *compressor, struct slice text, size_t history_len,
                      char *room);
/* Judges a text of 64 KB or more by a few samples. */
bool compress_seems_worthwhile(struct slice text);

/* False unless the bytes are sound and give a text of exactly that length. The room must have
 * EXPAND_SLACK_BYTES more. */
bool compress_expand(struct slice bytes, char *room, size_t len);
