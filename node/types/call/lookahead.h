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

void lookahead_add_several(struct lookahead *ahead, const struct command *row, unsigned database,
                           const struct slice *argv, size_t argc);

static inline __attribute__((always_inline)) void
lookahead_add(struct lookahead *ahead, const struct command *row, unsigned database,
              const struct slice *argv, size_t argc)
{
    if (row->keys[0].first == 0 || !command_takes(row, argc))
        return;
    if (row->keys[0].last != 1 || row->keys[0].first != 1 || row->keys[1].first != 0) {
        lookahead_add_several(ahead, row, database, argv, argc);
        return;
    }
    size_t member = row->member_at != 0 ? row->member_at : 2;
    ahead->hints[ahead->count++] =
        (struct key_hint){database, argv[1], member < argc ? argv[member] : SLICE(""),
                          row->offset_for != NULL ? row->offset_for(argv, argc) : 0};
}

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
