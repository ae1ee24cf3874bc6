/* The four ways in which Redis packs many small things into one string. */
#pragma once

#include "proto/number.h"
#include "proto/rdb/input.h"

enum packing {
    PACKING_NONE,
    PACKING_LISTPACK,
    PACKING_ZIPLIST,
    PACKING_INTSET,
    PACKING_ZIPMAP,
};

/* An integer if the text has no address. Two words, so that it is passed in registers. */
struct packed_item {
    const char *text;
    int64_t number; /* the integer, or the text's length */
};

/* The first byte of a listpack's item. Below each of the first four, its low bits start a number.
 */
enum listpack_prefix {
    LISTPACK_TEXT_6 = 0x80,
    LISTPACK_INTEGER_13 = 0xc0,
    LISTPACK_TEXT_12 = 0xe0,
    LISTPACK_TEXT_32 = 0xf0,
    LISTPACK_INTEGER_16 = 0xf1,
    LISTPACK_INTEGER_24 = 0xf2,
    LISTPACK_INTEGER_32 = 0xf3,
    LISTPACK_INTEGER_64 = 0xf4,
};

enum ziplist_prefix {
    ZIPLIST_TEXT_14 = 0x40,
    ZIPLIST_TEXT_32 = 0x80,
    ZIPLIST_INTEGER_16 = 0xc0,
    ZIPLIST_INTEGER_32 = 0xd0,
    ZIPLIST_INTEGER_64 = 0xe0,
    ZIPLIST_INTEGER_24 = 0xf0,
    ZIPLIST_ZERO = 0xf1,
    ZIPLIST_INTEGER_8 = 0xfe,
};

enum {
    END_MARK = 0xff,
    LONG_LENGTH_MARK = 0xfe, /* in a ziplist or zipmap: four bytes follow */
    COUNT_UNKNOWN = 0xffff,
};

/* Reads fail as those of its input do. */
struct unpacker {
    struct rdb_input input;
    enum packing packing;
    size_t integer_width;
    size_t taken_count;
    size_t stated_count; /* SIZE_MAX if it was too large to state */
};

struct unpacker unpacker_open(enum packing packing, struct slice bytes);
/* Call unpacker_take instead. */
struct packed_item unpacker_take_any(struct unpacker *unpacker);
/* Once it has no more: NULL, or what was wrong with it. */
const char *unpacker_problem(const struct unpacker *unpacker);

static inline bool unpacker_has_more(const struct unpacker *unpacker)
{
    return unpacker->input.rest.len > 0;
}

/* Most items are a listpack's small integers and short texts, which end with their size. */
static inline struct packed_item unpacker_take(struct unpacker *unpacker)
{
    struct slice *rest = &unpacker->input.rest;
    const uint8_t *bytes = (const uint8_t *)rest->data;
    if (unpacker->packing != PACKING_LISTPACK || rest->len == 0 || bytes[0] >= LISTPACK_INTEGER_13)
        return unpacker_take_any(unpacker);
    bool is_text = bytes[0] >= LISTPACK_TEXT_6;
    size_t number = bytes[0] % LISTPACK_TEXT_6;
    size_t size = is_text ? 1 + number : 1;
    if (size >= rest->len || bytes[size] != size)
        return unpacker_take_any(unpacker);
    unpacker->taken_count++;
    rest->data += size + 1;
    rest->len -= size + 1;
    return (struct packed_item){is_text ? (const char *)bytes + 1 : NULL, (int64_t)number};
}

static inline struct slice packed_text(struct packed_item item, char room[NUMBER_TEXT_MAX])
{
    return item.text != NULL ? (struct slice){item.text, (size_t)item.number}
                             : number_format_integer(room, item.number);
}

static inline int64_t unpacker_take_integer(struct unpacker *unpacker)
{
    struct packed_item item = unpacker_take(unpacker);
    if (item.text == NULL)
        return item.number;
    int64_t integer = 0;
    if (!number_parse_integer((struct slice){item.text, (size_t)item.number}, &integer))
        rdb_refuse(&unpacker->input, "damage");
    return integer;
}

/* Writing a listpack, which fills the buffer. */
void listpack_begin(struct buffer *listpack);
void listpack_add_text(struct buffer *listpack, struct slice text);
void listpack_add_integer(struct buffer *listpack, int64_t integer);
void listpack_end(struct buffer *listpack, size_t item_count);
