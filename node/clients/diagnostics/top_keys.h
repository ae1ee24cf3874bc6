/* The keys with the greatest sums of some amount, in fixed memory. A count-min sketch estimates
 * each sum: never too low, and too high by a small share of all amounts at most. */
#pragma once

#include "proto/buffer.h"

enum {
    TOP_KEYS_MAX = 64,
    TOP_KEY_LEN_MAX = 4096, /* a longer name is shown cut */
    SKETCH_ROWS = 4,
    SKETCH_COLUMNS = 4096,
};

struct top_key {
    uint64_t hash;
    uint64_t sum;
    struct buffer name;
};

struct top_keys {
    size_t count_max;
    size_t count;
    struct top_key keys[TOP_KEYS_MAX]; /* greatest first */
    uint64_t sketch[SKETCH_ROWS][SKETCH_COLUMNS];
};

struct top_keys *top_keys_create(size_t count_max);
/* Takes NULL too. */
void top_keys_destroy(struct top_keys *top);
void top_keys_add(struct top_keys *top, struct slice name, uint64_t hash, uint64_t amount);
