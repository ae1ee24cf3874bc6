/* Reads the lengths, numbers and strings of which RDB is made. After the first read that fails,
 * all reads give zeroes, so the caller checks the status once for a whole record. */
#pragma once

#include "proto/rdb/format.h"

#include <endian.h>

enum rdb_status {
    RDB_OK,
    RDB_INCOMPLETE,
    RDB_BAD,
};

/* With room for what packing or compression adds to the longest value. */
#define RDB_STRING_LEN_MAX ((size_t)17 << 26)

struct rdb_input {
    struct slice rest;
    enum rdb_status status;
    const char *problem; /* after RDB_BAD: a noun phrase */
};

static inline bool rdb_is_ok(const struct rdb_input *input)
{
    return input->status == RDB_OK;
}

/* Does nothing without a problem, or after an earlier failure. */
static inline void rdb_refuse(struct rdb_input *input, const char *problem)
{
    if (problem != NULL && rdb_is_ok(input))
        *input = (struct rdb_input){SLICE(""), RDB_BAD, problem};
}

static inline struct slice rdb_take(struct rdb_input *input, uint64_t len)
{
    if (__builtin_expect(len > input->rest.len, 0)) {
        if (rdb_is_ok(input))
            *input = (struct rdb_input){SLICE(""), RDB_INCOMPLETE, NULL};
        return SLICE("");
    }
    struct slice taken = {input->rest.data, len};
    input->rest = slice_after(input->rest, len);
    return taken;
}

/* Numbers of 1 to 8 bytes, the lowest first unless said otherwise. */
static inline uint64_t rdb_take_unsigned(struct rdb_input *input, size_t width)
{
    uint64_t value = 0;
    const char *bytes = rdb_take(input, width).data;
    if (rdb_is_ok(input))
        memcpy(&value, bytes, width);
    return le64toh(value);
}

static inline int64_t rdb_take_signed(struct rdb_input *input, size_t width)
{
    size_t unused_bits = 64 - 8 * width;
    return (int64_t)(rdb_take_unsigned(input, width) << unused_bits) >> unused_bits;
}

static inline uint64_t rdb_take_big_endian(struct rdb_input *input, size_t width)
{
    return __builtin_bswap64(rdb_take_unsigned(input, width)) >> (64 - 8 * width);
}

static inline unsigned rdb_take_byte(struct rdb_input *input)
{
    return (unsigned)rdb_take_unsigned(input, 1);
}

uint64_t rdb_take_length(struct rdb_input *input);
/* Call rdb_take_string instead. */
struct slice rdb_take_any_string(struct rdb_input *input, struct buffer *room);

/* The result lies in the input, or in room until that is used again. */
static inline struct slice rdb_take_string(struct rdb_input *input, struct buffer *room)
{
    const char *start = input->rest.data;
    size_t len = input->rest.len > 0 ? (uint8_t)start[0] : 0;
    if (len >= RDB_LENGTH_14 || len >= input->rest.len)
        return rdb_take_any_string(input, room);
    input->rest.data += 1 + len;
    input->rest.len -= 1 + len;
    return (struct slice){start + 1, len};
}
