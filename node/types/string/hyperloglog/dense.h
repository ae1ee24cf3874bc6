/* The dense body of a HyperLogLog: every register in six bits, lowest first. */
#pragma once

#include "node/types/string/hyperloglog/hll.h"

/* The one or two bytes of a body that hold a register. */
struct dense_patch {
    size_t offset;
    size_t len;
    uint8_t bytes[2];
};

static inline size_t dense_offset_of(unsigned index)
{
    return index * HLL_REGISTER_BITS / 8;
}

uint8_t dense_register(struct slice body, unsigned index);
struct dense_patch dense_patch_for(struct slice body, struct hll_mark mark);
void dense_merge_into(struct hll_registers *registers, struct slice body);
/* Makes it dense, with these registers. */
void dense_fill(struct hll *hll, const struct hll_registers *registers);
