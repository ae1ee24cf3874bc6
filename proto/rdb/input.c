#include "proto/rdb/input.h"

#include "proto/number.h"
#include "proto/rdb/compress.h"

#include <isa-l/crc64.h>

enum {
    LZF_RATIO_MAX = 88 /* three bytes can repeat 264 */
};

uint64_t rdb_checksum(uint64_t before, struct slice bytes)
{
    /* ISA-L inverts the value on the way in and out, and Redis does not. */
    return ~crc64_jones_refl(~before, (const unsigned char *)bytes.data, bytes.len);
}

static inline uint64_t finish_length(struct rdb_input *input, unsigned first)
{
    if (first < RDB_LENGTH_14)
        return first;
    if (first < RDB_LENGTH_32)
        return (first - RDB_LENGTH_14) << 8 | rdb_take_byte(input);
    if (first == RDB_LENGTH_32)
        return rdb_take_big_endian(input, sizeof(uint32_t));
    if (first == RDB_LENGTH_64)
        return rdb_take_big_endian(input, sizeof(uint64_t));
    rdb_refuse(input, "a length in an unknown encoding");
    return 0;
}

uint64_t rdb_take_length(struct rdb_input *input)
{
    return finish_length(input, rdb_take_byte(input));
}

static inline struct slice take_text(struct rdb_input *input, uint64_t len)
{
    if (len > RDB_STRING_LEN_MAX)
        rdb_refuse(input, "a string of more than 1 GB");
    return rdb_take(input, len);
}

static struct slice take_compressed(struct rdb_input *input, struct buffer *room)
{
    uint64_t compressed_len = rdb_take_length(input);
    uint64_t len = rdb_take_length(input);
    struct slice compressed = take_text(input, compressed_len);
    if (len > RDB_STRING_LEN_MAX)
        rdb_refuse(input, "a string of more than 1 GB");
    if (len == 0 || len > compressed.len * LZF_RATIO_MAX ||
        !compress_expand(compressed, buffer_reserve(room, len + EXPAND_SLACK_BYTES), len))
        rdb_refuse(input, "a damaged compressed string");
    return rdb_is_ok(input) ? (struct slice){room->data, len} : SLICE("");
}

struct slice rdb_take_any_string(struct rdb_input *input, struct buffer *room)
{
    unsigned first = rdb_take_byte(input);
    if (first < RDB_INTEGER_8 || first > RDB_COMPRESSED)
        return take_text(input, finish_length(input, first));
    if (first == RDB_COMPRESSED)
        return take_compressed(input, room);
    int64_t integer = first == RDB_INTEGER_8    ? rdb_take_signed(input, sizeof(int8_t))
                      : first == RDB_INTEGER_16 ? rdb_take_signed(input, sizeof(int16_t))
                                                : rdb_take_signed(input, sizeof(int32_t));
    return number_format_integer(buffer_reserve(room, NUMBER_TEXT_MAX), integer);
}
