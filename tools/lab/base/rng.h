/* Seeded random numbers, the same on every machine. */
#pragma once

#include <stdint.h>
#include <stdlib.h>

struct rng {
    unsigned short state[3];
};

static inline struct rng rng_seeded(int64_t seed, unsigned stream)
{
    /* The multiplication spreads neighbouring seeds over the state. */
    uint64_t bits = ((uint64_t)seed * 64 + stream + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return (struct rng){
        {(unsigned short)(bits >> 16), (unsigned short)(bits >> 32), (unsigned short)(bits >> 48)}};
}

/* Both ends are possible. */
static inline int rng_between(struct rng *rng, int low, int high)
{
    return low + (int)(erand48(rng->state) * (high - low + 1));
}
