/* The estimator of O. Ertl, "New cardinality estimation algorithms for HyperLogLog sketches"
 * (2017). Its two series correct for registers that are empty and full. */
#include "node/types/string/hyperloglog/estimate.h"

#include "node/types/containers/vectorized.h"

#include <math.h>

enum {
    /* Four vectors, and so many that no lane's tally passes a byte. */
    LANES = 128
};

static double sigma(double share)
{
    if (share == 1)
        return INFINITY;
    double sum = share;
    double weight = 1;
    for (double before = -1; sum != before;) {
        before = sum;
        share *= share;
        sum += share * weight;
        weight *= 2;
    }
    return sum;
}

static double tau(double share)
{
    if (share == 0 || share == 1)
        return 0;
    double sum = 1 - share;
    double weight = 1;
    for (double before = -1; sum != before;) {
        before = sum;
        share = sqrt(share);
        weight /= 2;
        sum -= (1 - share) * (1 - share) * weight;
    }
    return sum / 3;
}

/* Few values occur, so a vector pass for each is quicker than a counter raised for each register.
 */
VECTORIZED static void count_values(const uint8_t *values, unsigned counts[HLL_VALUE_MASK + 1])
{
    uint8_t least = HLL_VALUE_MASK;
    for (size_t i = 0; i < HLL_REGISTERS; i++)
        least = values[i] < least ? values[i] : least;
    for (unsigned value = least, left = HLL_REGISTERS; left > 0; left -= counts[value++]) {
        uint8_t tallies[LANES] = {0};
        for (size_t i = 0; i < HLL_REGISTERS; i += LANES) {
#pragma GCC unroll 4
            for (size_t lane = 0; lane < LANES; lane++)
                tallies[lane] += values[i + lane] == (uint8_t)value;
        }
        uint16_t count = 0;
        for (size_t lane = 0; lane < LANES; lane++)
            count += tallies[lane];
        counts[value] = count;
    }
}

uint64_t estimate_count(const struct hll_registers *registers)
{
    unsigned counts[HLL_VALUE_MASK + 1] = {0};
    count_values(registers->values, counts);
    const double total = HLL_REGISTERS;
    double sum = total * tau((total - counts[HLL_MARK_MAX]) / total);
    for (size_t value = HLL_MARK_MAX - 1; value > 0; value--)
        sum = (sum + counts[value]) / 2;
    sum += total * sigma(counts[0] / total);
    double estimate = M_LOG2E / 2 * total * total / sum;
    return estimate < 0x1p63 ? (uint64_t)llround(estimate) : INT64_MAX;
}
