/* A table's hashes are uneven on purpose: twice as dense at the low end as at the high end. With
 * even ones all segments would grow at the same time, and leave the pages of their former size half
 * empty. This way there are always some of each size, and one takes the block that another left. */
#pragma once

#include <stdint.h>

static inline uint64_t fraction_product(uint64_t a, uint64_t b)
{
    return (uint64_t)((unsigned __int128)a * b >> 64);
}

/* Close to 2^x - 1, for x from 0 to 1. */
static inline uint64_t hash_skewed(uint64_t even)
{
    const uint64_t thirteenth = UINT64_MAX / 13;
    uint64_t factor = 3 * thirteenth + fraction_product(even, thirteenth);
    return fraction_product(even, 9 * thirteenth + fraction_product(even, factor));
}

/* Close to the inverse: the share of all hashes that lie below this one. */
static inline uint64_t hash_evened(uint64_t skewed)
{
    const uint64_t hundredth = UINT64_MAX / 100;
    uint64_t factor = 42 * hundredth - fraction_product(skewed, 16 * hundredth);
    return skewed + fraction_product(fraction_product(skewed, ~skewed), factor);
}
