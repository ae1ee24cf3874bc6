/* Redis Cluster's hash slots, and sets of them. */
#pragma once

#include "proto/slice.h"

enum {
    SLOT_COUNT = 16384
};

/* All zeroes is the empty set. */
struct slot_set {
    uint64_t bits[SLOT_COUNT / 64];
};

struct slot_range {
    unsigned first;
    unsigned last;
};

/* What stands between the first { and the next }. Empty if the key has no hash tag. */
struct slice key_hash_tag(struct slice key);
/* By the key's hash tag, if it has one. */
unsigned slot_of_key(struct slice key);

static inline bool slot_set_has(const struct slot_set *set, unsigned slot)
{
    return (set->bits[slot / 64] >> slot % 64 & 1) != 0;
}

void slot_set_add_range(struct slot_set *set, struct slot_range range);
void slot_set_add(struct slot_set *set, const struct slot_set *other);
void slot_set_remove(struct slot_set *set, const struct slot_set *other);
void slot_set_intersect(struct slot_set *set, const struct slot_set *other);
bool slot_set_overlaps(const struct slot_set *set, const struct slot_set *other);
bool slot_set_equal(const struct slot_set *set, const struct slot_set *other);
bool slot_set_is_empty(const struct slot_set *set);
unsigned slot_set_count(const struct slot_set *set);
/* The first run of slots from that one on. False if there is none. */
bool slot_set_next_range(const struct slot_set *set, unsigned from, struct slot_range *range);
