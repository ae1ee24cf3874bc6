/* A text or a number in as few bytes as it needs: a head byte that tells the kind and the length,
 * and a body. Heads are kept apart from bodies, so that many cells can be skipped at once.
 *
 *   0 to 64    a text of that length
 *   65         a longer text, after two bytes of length
 *   10vvvvvv   the integer v; no body
 *   11ssslll   an integer of l + 1 bytes, divided by 10^s; with s = 7, the bits of a double */
#pragma once

#include "proto/number.h"

#include <math.h>

enum {
    CELL_SHORT_MAX = 64,
    CELL_LONG = 65,
    CELL_TINY = 0x80,
    CELL_NUMBER = 0xc0,
    CELL_RAW_SCALE = 7,
};

struct cell {
    uint8_t head;
    int64_t integer;
    struct slice text;
};

/* The fewest bytes that hold the integer with its sign. */
static inline size_t integer_width(int64_t integer)
{
    return (size_t)(71 - __builtin_clrsbll(integer)) / 8;
}

static inline int64_t integer_load(const char *bytes, size_t width)
{
    uint64_t bits = (uint64_t)(int64_t)(int8_t)bytes[width - 1];
    for (size_t i = width - 1; i > 0; i--)
        bits = bits << 8 | (uint8_t)bytes[i - 1];
    return (int64_t)bits;
}

static inline void integer_store(char *bytes, size_t width, int64_t integer)
{
    for (size_t i = 0; i < width; i++)
        bytes[i] = (char)((uint64_t)integer >> 8 * i);
}

static inline struct cell cell_of_scaled(int64_t integer, unsigned scale)
{
    if (scale == 0 && (uint64_t)integer < CELL_NUMBER - CELL_TINY)
        return (struct cell){.head = (uint8_t)(CELL_TINY + integer), .integer = integer};
    return (struct cell){.head = (uint8_t)(CELL_NUMBER | scale << 3 | (integer_width(integer) - 1)),
                         .integer = integer};
}

static inline struct cell cell_of_text(struct slice text)
{
    int64_t integer;
    if (text.len > 0 && text.data[0] <= '9' && number_parse_integer(text, &integer))
        return cell_of_scaled(integer, 0);
    return (struct cell){.head = text.len <= CELL_SHORT_MAX ? (uint8_t)text.len : CELL_LONG,
                         .text = text};
}

static inline double cell_divisor(unsigned scale)
{
    static const double powers[CELL_RAW_SCALE] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6};
    return powers[scale];
}

static inline struct cell cell_of_double(double value)
{
    for (unsigned scale = 0; scale < CELL_RAW_SCALE; scale++) {
        double scaled = value * cell_divisor(scale);
        if (fabs(scaled) > 0x1p52)
            break;
        int64_t integer = (int64_t)(scaled + copysign(0.5, scaled));
        if ((double)integer / cell_divisor(scale) == value)
            return cell_of_scaled(integer, scale);
    }
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return cell_of_scaled(bits, CELL_RAW_SCALE);
}

/* room has NUMBER_TEXT_MAX bytes. */
static inline struct slice cell_text(struct cell cell, char *room)
{
    return cell.head < CELL_TINY ? cell.text : number_format_integer(room, cell.integer);
}

static inline unsigned cell_scale(struct cell cell)
{
    return cell.head < CELL_NUMBER ? 0 : cell.head >> 3 & 7;
}

static inline double cell_double(struct cell cell)
{
    unsigned scale = cell_scale(cell);
    if (scale == 0)
        return (double)cell.integer;
    if (scale != CELL_RAW_SCALE)
        return (double)cell.integer / cell_divisor(scale);
    double value;
    memcpy(&value, &cell.integer, sizeof value);
    return value;
}

static inline bool cell_equal(struct cell a, struct cell b)
{
    return a.head == b.head && a.integer == b.integer && slice_equal(a.text, b.text);
}

/* Not for CELL_LONG. Without a branch, so that a sum of them is vectorized. */
static inline uint8_t cell_body_len_by_head(uint8_t head)
{
    uint8_t text_len = head < CELL_TINY ? head : 0;
    uint8_t number_len = head >= CELL_NUMBER ? (uint8_t)((head & 7) + 1) : 0;
    return text_len | number_len;
}

static inline size_t cell_body_len(struct cell cell)
{
    return cell.head == CELL_LONG ? sizeof(uint16_t) + cell.text.len
                                  : cell_body_len_by_head(cell.head);
}

/* Moves *body past the cell. */
static inline struct cell cell_read(uint8_t head, const char **body)
{
    struct cell cell = {.head = head};
    if (head <= CELL_SHORT_MAX) {
        cell.text = (struct slice){*body, head};
        *body += head;
    } else if (head >= CELL_NUMBER) {
        cell.integer = integer_load(*body, (head & 7) + 1U);
        *body += (head & 7) + 1;
    } else if (head >= CELL_TINY) {
        cell.integer = head - CELL_TINY;
    } else {
        cell.text =
            (struct slice){*body + sizeof(uint16_t), (size_t)integer_load(*body, sizeof(uint16_t))};
        *body = cell.text.data + cell.text.len;
    }
    return cell;
}

/* Returns the byte after the body. */
static inline char *cell_write_body(struct cell cell, char *body)
{
    if (cell.head >= CELL_TINY) {
        integer_store(body, cell_body_len(cell), cell.integer);
        return body + cell_body_len(cell);
    }
    if (cell.head == CELL_LONG) {
        integer_store(body, sizeof(uint16_t), (int64_t)cell.text.len);
        body += sizeof(uint16_t);
    }
    return slice_copy_to(body, cell.text);
}
