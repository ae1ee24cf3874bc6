/* Collects the keys of the commands that are about to run, to prefetch them together. */
#pragma once

#include "node/store/keyspace/store.h"
#include "node/types/call/command.h"

enum {
    LOOKAHEAD_KEYS_MAX = 4 * PREFETCH_WINDOW
};

struct lookahead {
    size_t count;
    struct key_hint hints[LOOKAHEAD_KEYS_MAX];
};

void lookahead_add(struct lookahead *ahead, const struct command *row, unsigned database,
                   const struct slice *argv, size_t argc);

/* Prefetches a window's worth of keys, which are every step-th of these arguments. */
void lookahead_arguments(const struct store *store, unsigned database, const struct slice *argv,
                         size_t argc, size_t step);

/* More keys than this would be out of the cache again before their turn. */
static inline bool lookahead_is_full(const struct lookahead *ahead)
{
    return ahead->count >= PREFETCH_WINDOW;
}

/* A lone lookup has nothing to overlap with. */
static inline void lookahead_prefetch(const struct lookahead *ahead, const struct store *store)
{
    if (ahead->count > 1)
        store_prefetch(store, ahead->hints, ahead->count);
}
