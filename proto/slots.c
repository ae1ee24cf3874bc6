#include "proto/slots.h"

enum {
    BLOCK_LEN = 16,
    CRC_BITS = 16,
    CRC_MASK = 0xffff,
};

/* CRC-16/XMODEM, which none of lapse's libraries has, and which every request needs. It is linear,
 * so each byte of a block adds a term that depends only on it and on how many bytes follow it. The
 * term of a { also has a bit for that place, above the CRC, so that no search for one is needed. */
static uint32_t terms[BLOCK_LEN][256];

static __attribute__((constructor)) void make_terms(void)
{
    for (unsigned byte = 0; byte < 256; byte++) {
        uint32_t crc = byte << 8;
        for (unsigned following = 0; following < BLOCK_LEN; following++) {
            for (int bit = 0; bit < 8; bit++)
                crc = (crc << 1 ^ (crc & 0x8000 ? 0x1021 : 0)) & CRC_MASK;
            terms[following][byte] = crc | (uint32_t)(byte == '{') << (CRC_BITS + following);
        }
    }
}

#define TERM(len)                           \
    case len:                               \
        sum ^= terms[(len)-1][end[-(len)]]; \
        __attribute__((fallthrough))

static inline __attribute__((always_inline)) uint32_t sum_of_block(const uint8_t *end, size_t len)
{
    uint32_t sum = 0;
    switch (len) {
        // clang-format off
    TERM(16); TERM(15); TERM(14); TERM(13); TERM(12); TERM(11); TERM(10); TERM(9);
    TERM(8); TERM(7); TERM(6); TERM(5); TERM(4); TERM(3); TERM(2); TERM(1);
    // clang-format on
    default:
        return sum;
    }
}

/* Of at least one byte. It may stop after the first block with a {, which then ends at *done. */
static inline __attribute__((always_inline)) uint32_t sum_of(struct slice bytes, size_t *done,
                                                             bool stops_at_brace)
{
    const uint8_t *data = (const uint8_t *)bytes.data;
    *done = (bytes.len - 1) % BLOCK_LEN + 1;
    uint32_t sum = sum_of_block(data + *done, *done);
    while (*done < bytes.len && !(stops_at_brace && sum > CRC_MASK)) {
        *done += BLOCK_LEN;
        sum = ((terms[BLOCK_LEN - 1][sum >> 8 & 0xff] ^ terms[BLOCK_LEN - 2][sum & 0xff]) &
               CRC_MASK) ^
              sum_of_block(data + *done, BLOCK_LEN);
    }
    return sum;
}

static struct slice tag_from(struct slice key, size_t start)
{
    struct slice rest = slice_after(key, start);
    const char *close = memchr(rest.data, '}', rest.len);
    return (struct slice){rest.data, close != NULL ? (size_t)(close - rest.data) : 0};
}

struct slice key_hash_tag(struct slice key)
{
    const char *open = key.len > 0 ? memchr(key.data, '{', key.len) : NULL;
    return open != NULL ? tag_from(key, (size_t)(open - key.data) + 1) : (struct slice){0};
}

static __attribute__((noinline)) unsigned slot_of_key_with_brace(struct slice key, size_t after)
{
    struct slice tag = tag_from(key, after);
    size_t done;
    return sum_of(tag.len > 0 ? tag : key, &done, false) % SLOT_COUNT;
}

unsigned slot_of_key(struct slice key)
{
    if (key.len == 0)
        return 0;
    size_t done;
    uint32_t sum = sum_of(key, &done, true);
    if (sum <= CRC_MASK)
        return sum % SLOT_COUNT;
    return slot_of_key_with_brace(key, done - (size_t)(BLOCK_LEN - 1 - __builtin_clz(sum)));
}

void slot_set_add_range(struct slot_set *set, struct slot_range range)
{
    for (unsigned slot = range.first; slot <= range.last; slot++)
        set->bits[slot / 64] |= UINT64_C(1) << slot % 64;
}

void slot_set_add(struct slot_set *set, const struct slot_set *other)
{
    for (size_t i = 0; i < COUNT_OF(set->bits); i++)
        set->bits[i] |= other->bits[i];
}

void slot_set_remove(struct slot_set *set, const struct slot_set *other)
{
    for (size_t i = 0; i < COUNT_OF(set->bits); i++)
        set->bits[i] &= ~other->bits[i];
}

void slot_set_intersect(struct slot_set *set, const struct slot_set *other)
{
    for (size_t i = 0; i < COUNT_OF(set->bits); i++)
        set->bits[i] &= other->bits[i];
}

bool slot_set_overlaps(const struct slot_set *set, const struct slot_set *other)
{
    struct slot_set shared = *set;
    slot_set_intersect(&shared, other);
    return !slot_set_is_empty(&shared);
}

bool slot_set_equal(const struct slot_set *set, const struct slot_set *other)
{
    return memcmp(set, other, sizeof *set) == 0;
}

bool slot_set_is_empty(const struct slot_set *set)
{
    static const struct slot_set none;
    return slot_set_equal(set, &none);
}

unsigned slot_set_count(const struct slot_set *set)
{
    unsigned count = 0;
    for (size_t i = 0; i < COUNT_OF(set->bits); i++)
        count += (unsigned)__builtin_popcountll(set->bits[i]);
    return count;
}

/* The first slot from that one on that is in the set, or that is not. SLOT_COUNT for none. */
static unsigned find(const struct slot_set *set, unsigned from, bool is_in)
{
    for (; from < SLOT_COUNT; from += 64 - from % 64) {
        uint64_t bits = (is_in ? set->bits[from / 64] : ~set->bits[from / 64]) >> from % 64;
        if (bits != 0)
            return from + (unsigned)__builtin_ctzll(bits);
    }
    return SLOT_COUNT;
}

bool slot_set_next_range(const struct slot_set *set, unsigned from, struct slot_range *range)
{
    range->first = find(set, from, true);
    range->last = find(set, range->first, false) - 1;
    return range->first < SLOT_COUNT;
}
