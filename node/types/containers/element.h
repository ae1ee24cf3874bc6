/* A text, encoded so that a run of them can be read in both directions. Equal texts have equal
 * encodings. The end mirrors the start:
 *
 *   0LLLLLLL text 0LLLLLLL                      up to 95 bytes
 *   0110LLLL LLLLLLLL text LLLLLLLL 0110LLLL    up to 4,095 bytes
 *   01110000 length32 text length32 01110000    longer
 *   1NNNVVVV N bytes 1NNNVVVV                   an integer's canonical spelling, zigzag coded
 *
 * Stream entries travel in this form, so it must stay as it is. */
#pragma once

#include "proto/number.h"

enum {
    ELEMENT_MEDIUM = 0x60,
    ELEMENT_LONG = 0x70,
    ELEMENT_INTEGER = 0x80,
    ELEMENT_MEDIUM_LEN_MAX = 0xfff,
    ELEMENT_LONG_EDGE = 1 + sizeof(uint32_t),
    ELEMENT_OVERHEAD_MAX = 2 * ELEMENT_LONG_EDGE,
    ELEMENT_RUN_BYTES_MAX = 8192, /* of a run that is stored in one piece */
};

/* A text that is ready to be written. */
struct element {
    struct slice text; /* empty if it was made from an integer */
    size_t size;       /* encoded */
    bool is_integer;
    uint64_t zigzag;
};

static inline struct element element_of_integer(int64_t integer)
{
    uint64_t zigzag = (uint64_t)integer << 1 ^ (integer < 0 ? UINT64_MAX : 0);
    return (struct element){SLICE(""), 2 + (size_t)(63 - __builtin_clzll(zigzag | 1)) / 8, true,
                            zigzag};
}

static inline struct element element_of(struct slice text)
{
    int64_t integer;
    if (text.len > 0 && text.data[0] <= '9' && number_parse_integer(text, &integer)) {
        struct element element = element_of_integer(integer);
        element.text = text;
        return element;
    }
    size_t edge = text.len < ELEMENT_MEDIUM            ? 1
                  : text.len <= ELEMENT_MEDIUM_LEN_MAX ? 2
                                                       : ELEMENT_LONG_EDGE;
    return (struct element){.text = text, .size = text.len + 2 * edge};
}

/* Returns the byte after it. */
static inline char *element_write(char *at, const struct element *element)
{
    char *end = at + element->size;
    uint32_t len = (uint32_t)element->text.len;
    if (element->is_integer) {
        uint64_t tag = ELEMENT_INTEGER | (element->size - 2) << 4;
        at[0] = (char)(tag | (element->zigzag & 0xf));
        end[-1] = (char)(tag | (element->zigzag >> 4 & 0xf));
        for (size_t i = 1; i < element->size - 1; i++)
            at[i] = (char)(element->zigzag >> 8 * i);
        return end;
    }
    if (len < ELEMENT_MEDIUM) {
        at[0] = end[-1] = (char)len;
    } else if (len <= ELEMENT_MEDIUM_LEN_MAX) {
        at[0] = end[-1] = (char)(ELEMENT_MEDIUM | len >> 8);
        at[1] = end[-2] = (char)len;
    } else {
        at[0] = end[-1] = ELEMENT_LONG;
        memcpy(at + 1, &len, sizeof len);
        memcpy(end - ELEMENT_LONG_EDGE, &len, sizeof len);
    }
    slice_copy_to(at + (element->size - len) / 2, element->text);
    return end;
}

/* From an element's first byte, or backward from its last. */
static inline size_t element_size_from(const char *edge, bool backward)
{
    size_t tag = (uint8_t)*edge;
    if (__builtin_expect(tag < ELEMENT_MEDIUM, 1))
        return tag + 2;
    if (tag >= ELEMENT_INTEGER)
        return (tag >> 4 & 7) + 2;
    if (tag < ELEMENT_LONG)
        return ((tag & 0xf) << 8 | (uint8_t)edge[backward ? -1 : 1]) + 4;
    uint32_t len;
    memcpy(&len, backward ? edge - sizeof len : edge + 1, sizeof len);
    return (size_t)len + ELEMENT_OVERHEAD_MAX;
}

static inline size_t element_size(const char *at)
{
    return element_size_from(at, false);
}

static inline size_t element_size_before(const char *end)
{
    return element_size_from(end - 1, true);
}

/* Bytes on either side of a text. */
static inline size_t element_edge(const char *at)
{
    uint8_t tag = (uint8_t)*at;
    return tag < ELEMENT_MEDIUM || tag >= ELEMENT_INTEGER ? 1
           : tag < ELEMENT_LONG                           ? 2
                                                          : ELEMENT_LONG_EDGE;
}

static inline uint64_t element_zigzag(const char *at, size_t size)
{
    uint64_t zigzag = (uint64_t)(at[0] & 0xf) | (uint64_t)(at[size - 1] & 0xf) << 4;
    for (size_t i = 1; i < size - 1; i++)
        zigzag |= (uint64_t)(uint8_t)at[i] << 8 * i;
    return zigzag;
}

static inline int64_t element_integer(const char *at, size_t size)
{
    uint64_t zigzag = element_zigzag(at, size);
    return (int64_t)(zigzag >> 1 ^ (0 - (zigzag & 1)));
}

/* An integer is spelled out in room. */
static inline struct slice element_text(const char *at, size_t size, char room[NUMBER_TEXT_MAX])
{
    if ((uint8_t)*at >= ELEMENT_INTEGER)
        return number_format_integer(room, element_integer(at, size));
    size_t edge = element_edge(at);
    return (struct slice){at + edge, size - 2 * edge};
}

static inline bool element_equals(const char *at, size_t size, const struct element *element)
{
    if (size != element->size || ((uint8_t)*at >= ELEMENT_INTEGER) != element->is_integer)
        return false;
    if (element->is_integer)
        return element_zigzag(at, size) == element->zigzag;
    struct slice text = element->text;
    const char *stored = at + (size - text.len) / 2;
    /* Texts of one length mostly differ at the end, as numbered names do. */
    return text.len == 0 || (stored[text.len - 1] == text.data[text.len - 1] &&
                             memcmp(stored, text.data, text.len) == 0);
}

/* For bytes from outside: whether they are whole elements that read alike in both directions. */
static inline bool element_check_run(struct slice bytes, size_t *count)
{
    for (*count = 0; bytes.len > 0; ++*count) {
        size_t edge = element_edge(bytes.data);
        size_t size = bytes.len >= 2 * edge ? element_size(bytes.data) : SIZE_MAX;
        if (size > bytes.len || element_edge(bytes.data + size - 1) != edge ||
            element_size_before(bytes.data + size) != size)
            return false;
        bytes = slice_after(bytes, size);
    }
    return true;
}

/* Part of a run of elements, and a place in it. */
struct element_run {
    const char *start;
    size_t size;
    size_t count;
};

struct element_place {
    size_t index;
    size_t offset;
};

/* The offset of an index from 0 to count, reached from the nearest of both ends and a known place.
 */
static inline size_t element_seek(struct element_run run, struct element_place at, size_t index)
{
    if (2 * index <= at.index)
        at = (struct element_place){0, 0};
    else if (2 * index > at.index + run.count)
        at = (struct element_place){run.count, run.size};
    for (; at.index < index; at.index++)
        at.offset += element_size(run.start + at.offset);
    for (; at.index > index; at.index--)
        at.offset -= element_size_before(run.start + at.offset);
    return at.offset;
}
