/* A token bucket, which bounds the work that judging adds to a busy application's. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zeroes is a full one. It holds two seconds' worth. */
struct budget {
    int64_t full_at_us;
};

static inline bool budget_allows(const struct budget *budget, int64_t now_us)
{
    return budget->full_at_us - now_us < 2000000;
}

static inline void budget_spend(struct budget *budget, int64_t now_us, int per_second)
{
    budget->full_at_us =
        (budget->full_at_us > now_us ? budget->full_at_us : now_us) + 1000000 / per_second;
}
