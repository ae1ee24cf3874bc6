#include "proto/slots.h"

enum {
    BLOCK_LEN = 16
};

/* CRC-16/XMODEM, which none of lapse's libraries has, and which every request needs. It is linear,
 * so each byte of a block adds a term that depends only on it and on how many bytes follow it. */
static uint16_t terms[BLOCK_LEN][256];

static __attribute__((constructor)) void make_terms(void)
{
    for (unsigned byte = 0; byte < 256; byte++) {
        uint16_t crc = (uint16_t)(byte << 8);
        for (unsigned following = 0; following < BLOCK_LEN; following++) {
            for (int bit = 0; bit < 8; bit++)
                crc = (uint16_t)(crc << 1 ^ (crc & 0x8000 ? 0x1021 : 0));
            terms[following][byte] = crc;
        }
    }
}

#define TERM(len)                           \
    case len:                               \
        crc ^= terms[(len)-1][end[-(len)]]; \
        __attribute__((fallthrough))

static inline uint16_t crc_of_block(const uint8_t *end, size_t len)
{
    uint16_t crc = 0;
    switch (len) {
        // clang-format off
    TERM(16); TERM(15); TERM(14); TERM(13); TERM(12); TERM(11); TERM(10); TERM(9);
    TERM(8); TERM(7); TERM(6); TERM(5); TERM(4); TERM(3); TERM(2); TERM(1);
    // clang-format on
    default:
        return crc;
    }
}

static inline uint16_t crc16(struct slice bytes)
{
    size_t done = (bytes.len - 1) % BLOCK_LEN + 1;
    const uint8_t *data = (const uint8_t *)bytes.data;
    uint16_t crc = crc_of_block(data + done, done);
    for (; done < bytes.len; done += BLOCK_LEN)
        crc = terms[BLOCK_LEN - 1][crc >> 8] ^ terms[BLOCK_LEN - 2][crc & 0xff] ^
              crc_of_block(data + done + BLOCK_LEN, BLOCK_LEN);
    return crc;
}

struct slice key_hash_tag(struct slice key)
{
    const char *open = key.len > 0 ? memchr(key.data, '{', key.len) : NULL;
    if (open == NULL)
        return (struct slice){0};
    struct slice rest = slice_after(key, (size_t)(open - key.data) + 1);
    const char *close = memchr(rest.data, '}', rest.len);
    return (struct slice){rest.data, close != NULL ? (size_t)(close - rest.data) : 0};
}

unsigned slot_of_key(struct slice key)
{
    if (key.len == 0)
        return 0;
    struct slice tag = key_hash_tag(key);
    return crc16(tag.len > 0 ? tag : key) % SLOT_COUNT;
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
