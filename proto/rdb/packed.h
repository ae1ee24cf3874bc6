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

static inline int64_t listpack_integer_13(unsigned first, unsigned second)
{
    int64_t bits = (first - LISTPACK_INTEGER_13) << 8 | second;
    return bits < 1 << 12 ? bits : bits - (1 << 13);
}

/* Most items are a listpack's small integers and short texts, which end with their size. */
static inline __attribute__((always_inline)) struct packed_item
unpacker_take(struct unpacker *unpacker)
{
    struct slice *rest = &unpacker->input.rest;
    const uint8_t *bytes = (const uint8_t *)rest->data;
    if (unpacker->packing != PACKING_LISTPACK || rest->len < 2 || bytes[0] >= LISTPACK_TEXT_12)
        return unpacker_take_any(unpacker);
    struct packed_item item = {.number = bytes[0] % LISTPACK_TEXT_6};
    size_t size = 1;
    if (bytes[0] >= LISTPACK_INTEGER_13) {
        item.number = listpack_integer_13(bytes[0], bytes[1]);
        size++;
    } else if (bytes[0] >= LISTPACK_TEXT_6) {
        item.text = rest->data + 1;
        size += (size_t)item.number;
    }
    if (size >= rest->len || bytes[size] != size)
        return unpacker_take_any(unpacker);
    unpacker->taken_count++;
    rest->data += size + 1;
    rest->len -= size + 1;
    return item;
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
void listpack_end(struct buffer *listpack, size_t item_count);

/* An item ends with its size, seven bits to a byte. */
static inline size_t listpack_trailer_width(size_t size)
{
    return size < 1 << 7 ? 1 : (size_t)(70 - __builtin_clzll(size)) / 7;
}

/* The head is up to 8 bytes after the prefix, the lowest first. */
static inline __attribute__((always_inline)) void listpack_add_item(struct buffer *listpack,
                                                                    unsigned prefix, uint64_t head,
                                                                    size_t head_len,
                                                                    struct slice text)
{
    size_t size = 1 + head_len + text.len;
    size_t width = listpack_trailer_width(size);
    char *at = buffer_reserve(listpack, size + width + sizeof head);
    listpack->len += size + width;
    head = htole64(head);
    at[0] = (char)prefix;
    memcpy(at + 1, &head, sizeof head);
    at = slice_copy_to(at + 1 + head_len, text);
    for (size_t i = 0; i < width; i++)
        at[i] = (char)((size >> 7 * (width - 1 - i) & 0x7f) | (i > 0 ? 0x80 : 0));
}

static inline void listpack_add_text(struct buffer *listpack, struct slice text)
{
    if (text.len < 1 << 6)
        listpack_add_item(listpack, LISTPACK_TEXT_6 | text.len, 0, 0, text);
    else if (text.len < 1 << 12)
        listpack_add_item(listpack, LISTPACK_TEXT_12 | text.len >> 8, text.len, 1, text);
    else
        listpack_add_item(listpack, LISTPACK_TEXT_32, text.len, sizeof(uint32_t), text);
}

static inline void listpack_add_integer(struct buffer *listpack, int64_t integer)
{
    uint64_t bits = (uint64_t)integer;
    int width = 64 - __builtin_clrsbll(integer);
    if (bits < LISTPACK_TEXT_6)
        listpack_add_item(listpack, bits, 0, 0, SLICE(""));
    else if (width <= 13)
        listpack_add_item(listpack, LISTPACK_INTEGER_13 | (bits >> 8 & 0x1f), bits, 1, SLICE(""));
    else if (width <= 16)
        listpack_add_item(listpack, LISTPACK_INTEGER_16, bits, 2, SLICE(""));
    else if (width <= 24)
        listpack_add_item(listpack, LISTPACK_INTEGER_24, bits, 3, SLICE(""));
    else if (width <= 32)
        listpack_add_item(listpack, LISTPACK_INTEGER_32, bits, 4, SLICE(""));
    else
        listpack_add_item(listpack, LISTPACK_INTEGER_64, bits, 8, SLICE(""));
}

/* Fills the buffer. There is at least one integer, and they ascend. */
void intset_write(struct buffer *intset, const int64_t *integers, size_t count);
