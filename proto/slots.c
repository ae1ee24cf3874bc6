#include "proto/slots.h"

/* CRC-16/XMODEM, which none of lapse's libraries has. */
static uint16_t crc16(struct slice bytes)
{
    uint16_t crc = 0;
    for (size_t i = 0; i < bytes.len; i++) {
        unsigned top = (crc >> 8 ^ (uint8_t)bytes.data[i]) & 0xff;
        top ^= top >> 4;
        crc = (uint16_t)(crc << 8 ^ top << 12 ^ top << 5 ^ top);
    }
    return crc;
}

unsigned slot_of_key(struct slice key)
{
    const char *open = key.len > 0 ? memchr(key.data, '{', key.len) : NULL;
    if (open != NULL) {
        struct slice rest = slice_after(key, (size_t)(open - key.data) + 1);
        const char *close = memchr(rest.data, '}', rest.len);
        if (close != NULL && close != rest.data)
            key = (struct slice){rest.data, (size_t)(close - rest.data)};
    }
    return crc16(key) % SLOT_COUNT;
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
