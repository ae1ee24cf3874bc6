#include "node/types/string/hyperloglog/dense.h"

#include "node/store/heap/prefetch.h"
#include "node/types/containers/vectorized.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "bytes are read as wider lanes");

enum {
    /* Registers are converted 32 at a time, as two halves of twelve bytes. */
    GROUP_REGISTERS = 32,
    GROUP_BYTES = GROUP_REGISTERS * HLL_REGISTER_BITS / 8,
    HALF_BYTES = GROUP_BYTES / 2,
    SPARE_BYTES = 4,
    PREFETCH_AHEAD_BYTES = 1024,
};

typedef uint8_t half_group __attribute__((vector_size(16), aligned(1), may_alias));
/* Four registers a lane. */
typedef uint32_t half_lanes __attribute__((vector_size(16)));
typedef uint32_t group_lanes __attribute__((vector_size(32), aligned(1), may_alias));

/* The bytes around a register, as one number. The register starts at *shift. */
static inline unsigned window_of(struct slice body, unsigned index, unsigned *shift)
{
    const uint8_t *bytes = (const uint8_t *)body.data + dense_offset_of(index);
    *shift = index * HLL_REGISTER_BITS % 8;
    return bytes[0] | (unsigned)bytes[*shift + HLL_REGISTER_BITS > 8] << 8;
}

uint8_t dense_register(struct slice body, unsigned index)
{
    unsigned shift;
    unsigned window = window_of(body, index, &shift);
    return window >> shift & HLL_VALUE_MASK;
}

struct dense_patch dense_patch_for(struct slice body, struct hll_mark mark)
{
    unsigned shift;
    unsigned window = window_of(body, mark.index, &shift);
    window = (window & ~((unsigned)HLL_VALUE_MASK << shift)) | (unsigned)mark.value << shift;
    return (struct dense_patch){dense_offset_of(mark.index),
                                1 + (shift + HLL_REGISTER_BITS > 8),
                                {(uint8_t)window, (uint8_t)(window >> 8)}};
}

/* The load ends with the half, so it starts in what comes before: the header at the earliest. */
static inline half_lanes load_half(const char *bytes)
{
    half_group half = *(const half_group *)(bytes - SPARE_BYTES);
    return (half_lanes)__builtin_shufflevector(half, half, 4, 5, 6, 6, 7, 8, 9, 9, 10, 11, 12, 12,
                                               13, 14, 15, 15);
}

/* Also overwrites the spare bytes that follow. */
static inline void store_half(uint8_t *bytes, half_lanes lanes)
{
    half_group half = (half_group)lanes;
    *(half_group *)bytes =
        __builtin_shufflevector(half, half, 0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 3, 3, 3, 3);
}

VECTORIZED static void raise_to_packed(uint8_t *restrict values, const char *restrict packed)
{
    for (size_t i = 0; i < HLL_REGISTERS; i += GROUP_REGISTERS, packed += GROUP_BYTES) {
        prefetch_line(packed + PREFETCH_AHEAD_BYTES);
        group_lanes bits = __builtin_shufflevector(
            load_half(packed), load_half(packed + HALF_BYTES), 0, 1, 2, 3, 4, 5, 6, 7);
        bits = (bits & 0xfff) | (bits << 4 & 0xfff0000);
        bits = (bits & 0x3f003f) | (bits << 2 & 0x3f003f00);
        const uint8_t *unpacked = (const uint8_t *)&bits;
        for (size_t j = 0; j < GROUP_REGISTERS; j++)
            values[i + j] = values[i + j] > unpacked[j] ? values[i + j] : unpacked[j];
    }
}

VECTORIZED static void pack(uint8_t *packed, const uint8_t *values)
{
    for (size_t i = 0; i < HLL_REGISTERS; i += GROUP_REGISTERS, packed += GROUP_BYTES) {
        group_lanes bits = *(const group_lanes *)(values + i);
        bits = (bits & 0x3f003f) | (bits & 0x3f003f00) >> 2;
        bits = (bits & 0xfff) | (bits & 0xfff0000) >> 4;
        store_half(packed, __builtin_shufflevector(bits, bits, 0, 1, 2, 3));
        store_half(packed + HALF_BYTES, __builtin_shufflevector(bits, bits, 4, 5, 6, 7));
    }
}

void dense_merge_into(struct hll_registers *registers, struct slice body)
{
    raise_to_packed(registers->values, body.data);
}

void dense_fill(struct hll *hll, const struct hll_registers *registers)
{
    hll->header.encoding = HLL_DENSE;
    hll->body_len = HLL_DENSE_BYTES;
    pack(hll->body, registers->values);
}
