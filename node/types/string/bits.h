/* Strings as runs of bits. Bit 0 is the high bit of the first byte. */
#pragma once

#include "proto/slice.h"

/* From first to last, both within the string. */
struct bit_range {
    uint64_t first;
    uint64_t last;
};

uint64_t bits_count(const char *bytes, struct bit_range range);
/* The first bit that is as wanted, or range.last + 1. */
uint64_t bits_find(const char *bytes, struct bit_range range, bool wanted);

enum bit_operation {
    BITS_AND,
    BITS_OR,
    BITS_XOR,
    BITS_NOT, /* of the second operand */
    BITS_FIRST_ONLY,
    BITS_SECOND_ONLY,
};

/* The target may be an operand. */
void bits_combine(enum bit_operation operation, char *target, const char *first, const char *second,
                  size_t len);
