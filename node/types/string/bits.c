#include "node/types/string/bits.h"

#include "node/types/containers/vectorized.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

typedef uint64_t lanes __attribute__((vector_size(32), aligned(1), may_alias));

/* A full adder for each bit: adds two operands to sum, and yields the carries. */
#define ADD_BITS(carries, sum, a, b)    \
    lanes carries = (sum) ^ (a);        \
    lanes carries##_both = (sum) & (a); \
    (sum) = (carries) ^ (b);            \
    (carries) = ((carries) & (b)) | carries##_both

#define COUNT_LANES(each)                                                          \
    (uint64_t)(__builtin_popcountll((each)[0]) + __builtin_popcountll((each)[1]) + \
               __builtin_popcountll((each)[2]) + __builtin_popcountll((each)[3]))

/* Adds eight vectors up bit by bit, so that only the last carry needs counting (Harley and Seal).
 */
VECTORIZED static uint64_t count_in_bytes(const char *bytes, size_t len)
{
    const lanes *at = (const lanes *)bytes;
    lanes ones = {0}, twos = {0}, fours = {0};
    uint64_t count = 0;
    for (; len >= 8 * sizeof *at; len -= 8 * sizeof *at, at += 8) {
        ADD_BITS(twos_a, ones, at[0], at[1]);
        ADD_BITS(twos_b, ones, at[2], at[3]);
        ADD_BITS(fours_a, twos, twos_a, twos_b);
        ADD_BITS(twos_c, ones, at[4], at[5]);
        ADD_BITS(twos_d, ones, at[6], at[7]);
        ADD_BITS(fours_b, twos, twos_c, twos_d);
        ADD_BITS(eights, fours, fours_a, fours_b);
        count += 8 * COUNT_LANES(eights);
    }
    count += 4 * COUNT_LANES(fours) + 2 * COUNT_LANES(twos) + COUNT_LANES(ones);
    for (; len >= sizeof *at; len -= sizeof *at, at++)
        count += COUNT_LANES(*at);
    for (size_t i = 0; i < len; i++)
        count += (uint64_t)__builtin_popcount(((const uint8_t *)at)[i]);
    return count;
}

#ifdef __x86_64__
__attribute__((target("avx512vpopcntdq"))) static uint64_t count_in_lines(const __m512i *lines,
                                                                          size_t count)
{
    enum {
        STREAMS = 4
    };
    __m512i sums = _mm512_setzero_si512();
    /* Reading in several places at once keeps more of memory's bandwidth busy. */
    size_t part = count / STREAMS;
    for (size_t i = 0; i < part; i++) {
#pragma GCC unroll STREAMS
        for (size_t stream = 0; stream < STREAMS; stream++)
            sums = _mm512_add_epi64(sums, _mm512_popcnt_epi64(lines[stream * part + i]));
    }
    for (size_t i = STREAMS * part; i < count; i++)
        sums = _mm512_add_epi64(sums, _mm512_popcnt_epi64(lines[i]));
    return (uint64_t)_mm512_reduce_add_epi64(sums);
}
#endif

/* Some processors count the bits of a whole cache line at once. */
static uint64_t count_fastest(const char *bytes, size_t len)
{
#ifdef __x86_64__
    size_t line = sizeof(__m512i);
    if (len >= 16 * line && __builtin_cpu_supports("avx512vpopcntdq")) {
        size_t head = (0 - (uintptr_t)bytes) % line;
        size_t tail = (len - head) % line;
        return count_in_bytes(bytes, head) + count_in_bytes(bytes + len - tail, tail) +
               count_in_lines((const void *)(bytes + head), (len - head) / line);
    }
#endif
    return count_in_bytes(bytes, len);
}

static unsigned mask_from(uint64_t bit)
{
    return 0xffU >> bit % 8;
}

uint64_t bits_count(const char *bytes, struct bit_range range)
{
    size_t first = range.first / 8;
    size_t last = range.last / 8;
    unsigned outside = ((uint8_t)bytes[first] & ~mask_from(range.first)) << 8 |
                       ((uint8_t)bytes[last] & mask_from(range.last) >> 1);
    return count_fastest(bytes + first, last - first + 1) - (uint64_t)__builtin_popcount(outside);
}

/* How many bytes at the start have only the bits of filler. */
VECTORIZED static size_t span_of(const char *bytes, size_t len, uint64_t filler)
{
    size_t span = 0;
    for (; span + 2 * sizeof(lanes) <= len; span += 2 * sizeof(lanes)) {
        const lanes *at = (const lanes *)(bytes + span);
        lanes others = (at[0] ^ filler) | (at[1] ^ filler);
        if ((others[0] | others[1] | others[2] | others[3]) != 0)
            break;
    }
    while (span + sizeof filler <= len && memcmp(bytes + span, &filler, sizeof filler) == 0)
        span += sizeof filler;
    while (span < len && bytes[span] == (char)filler)
        span++;
    return span;
}

uint64_t bits_find(const char *bytes, struct bit_range range, bool wanted)
{
    uint64_t filler = wanted ? 0 : UINT64_MAX;
    size_t index = range.first / 8;
    unsigned found = ((uint8_t)bytes[index] ^ (uint8_t)filler) & mask_from(range.first);
    if (found == 0) {
        index += 1 + span_of(bytes + index + 1, range.last / 8 - index, filler);
        if (index > range.last / 8)
            return range.last + 1;
        found = (uint8_t)bytes[index] ^ (uint8_t)filler;
    }
    uint64_t bit = index * 8 + (uint64_t)__builtin_clz(found << 24);
    return bit <= range.last ? bit : range.last + 1;
}

/* Each operation is (a & b & both) ^ (a & only_a) ^ (b & only_b) ^ neither, for its own masks. */
struct terms {
    uint64_t both;
    uint64_t only_a;
    uint64_t only_b;
    uint64_t neither;
};

#define COMBINED(terms, a, b) \
    (((a) & (((b) & (terms).both) ^ (terms).only_a)) ^ ((b) & (terms).only_b) ^ (terms).neither)

VECTORIZED static void combine(struct terms terms, char *target, const char *first,
                               const char *second, size_t len)
{
    size_t at = 0;
    for (; at + sizeof(lanes) <= len; at += sizeof(lanes))
        *(lanes *)(target + at) =
            COMBINED(terms, *(const lanes *)(first + at), *(const lanes *)(second + at));
    for (; at < len; at++)
        target[at] = (char)COMBINED(terms, (uint8_t)first[at], (uint8_t)second[at]);
}

void bits_combine(enum bit_operation operation, char *target, const char *first, const char *second,
                  size_t len)
{
    static const struct terms TERMS[] = {
        [BITS_AND] = {.both = UINT64_MAX},
        [BITS_OR] = {.both = UINT64_MAX, .only_a = UINT64_MAX, .only_b = UINT64_MAX},
        [BITS_XOR] = {.only_a = UINT64_MAX, .only_b = UINT64_MAX},
        [BITS_NOT] = {.only_b = UINT64_MAX, .neither = UINT64_MAX},
        [BITS_FIRST_ONLY] = {.both = UINT64_MAX, .only_a = UINT64_MAX},
        [BITS_SECOND_ONLY] = {.both = UINT64_MAX, .only_b = UINT64_MAX},
    };
    combine(TERMS[operation], target, first, second, len);
}
