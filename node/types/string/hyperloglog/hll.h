/* HyperLogLog in Redis's string format: a header, then 16384 registers, either dense or
 * sparse. A body is always read with its header before it. */
#pragma once

#include "proto/slice.h"

enum {
    HLL_INDEX_BITS = 14,
    HLL_REGISTERS = 1 << HLL_INDEX_BITS,
    HLL_REGISTER_BITS = 6,
    HLL_VALUE_MASK = (1 << HLL_REGISTER_BITS) - 1,
    /* What is left of a hash after the index, plus one for a hash of only zeroes. */
    HLL_MARK_MAX = 64 - HLL_INDEX_BITS + 1,
    HLL_DENSE_BYTES = HLL_REGISTERS * HLL_REGISTER_BITS / 8,
    HLL_SPARSE_BYTES_MAX = HLL_REGISTERS * 2,
};

enum hll_encoding {
    HLL_DENSE,
    HLL_SPARSE
};

struct __attribute__((packed)) hll_header {
    char magic[4];
    uint8_t encoding;
    uint8_t unused[3];
    uint64_t count; /* little-endian; HLL_COUNT_STALE is set once a register changes */
};

#define HLL_COUNT_STALE (UINT64_C(1) << 63)

/* A copy to change. */
struct hll {
    struct hll_header header;
    uint8_t body[HLL_SPARSE_BYTES_MAX];
    size_t body_len;
};

/* What an element does: it raises one register to at least this value. */
struct hll_mark {
    unsigned index;
    uint8_t value;
};

struct hll_registers {
    _Alignas(64) uint8_t values[HLL_REGISTERS];
};

static inline const struct hll_header *hll_header_of(struct slice string)
{
    return (const struct hll_header *)string.data;
}

static inline bool hll_is_dense(struct slice string)
{
    return hll_header_of(string)->encoding == HLL_DENSE;
}

static inline struct slice hll_body_of(struct slice string)
{
    return slice_after(string, sizeof(struct hll_header));
}

static inline struct slice hll_string(const struct hll *hll)
{
    return (struct slice){(const char *)hll, sizeof hll->header + hll->body_len};
}

/* Whether the header and the length are those of a HyperLogLog. */
bool hll_is_recognized(struct slice string);
/* For a recognized string. The functions below take only strings that are whole. */
bool hll_is_whole(struct slice string);

struct hll_mark hll_mark_of(struct slice element);
uint8_t hll_register(struct slice string, unsigned index);
/* Raises the registers to those of the string. */
void hll_merge_into(struct hll_registers *registers, struct slice string);

void hll_init(struct hll *hll);
void hll_copy(struct hll *hll, struct slice string);
/* These turn it dense before its string passes sparse_bytes_max. */
void hll_raise(struct hll *hll, struct hll_mark mark, size_t sparse_bytes_max);
/* For a sparse one, with no register above these. */
void hll_raise_all(struct hll *hll, const struct hll_registers *registers, size_t sparse_bytes_max);
void hll_make_dense(struct hll *hll);
