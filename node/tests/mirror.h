/* A store, and another that copies it by a walk and then follows its changes. */
#pragma once

#include "node/store/keyspace/walk.h"

struct mirror {
    struct store *primary;
    struct store *replica; /* NULL before the first mirror_restart */
    struct walk *walk;
    struct store_observer observer;
};

void mirror_open(struct mirror *mirror, uint64_t seed);
void mirror_close(struct mirror *mirror);

/* Starts a new copy, in place of any earlier one. */
void mirror_restart(struct mirror *mirror);
/* Copies about so many more bytes, if any are left. True once the replica is whole. */
bool mirror_advance(struct mirror *mirror, size_t bytes);

/* How many seeds a test against a model runs: MODEL_SEEDS, or a few. */
uint64_t model_seed_count(void);
