/* Unsigned numbers in seven bits a byte, low bits first. */
#pragma once

#include "proto/slice.h"

enum {
    VARINT_BYTES_MAX = 10
};

/* Returns the byte after it. */
static inline char *varint_write(char *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (char)(value | 0x80);
    *at = (char)value;
    return at + 1;
}

/* Moves *at past it. */
static inline uint64_t varint_read(const char **at)
{
    uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
        uint64_t byte = (uint8_t) * (*at)++;
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
}

/* For bytes from outside: takes one off the front, or returns false. */
static inline bool varint_take(struct slice *bytes, uint64_t *value)
{
    for (size_t len = 1; len <= bytes->len && len <= VARINT_BYTES_MAX; len++) {
        if ((uint8_t)bytes->data[len - 1] < 0x80) {
            *value = varint_read(&bytes->data);
            bytes->len -= len;
            return true;
        }
    }
    return false;
}
