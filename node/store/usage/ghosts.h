/* The histories of keys that were evicted lately, by their hashes, in four bytes each. A key that
 * comes back takes up its history again. */
#pragma once

#include "node/store/heap/heap.h"
#include "node/store/table/hash_order.h"
#include "node/store/usage/reuse.h"

enum {
    GHOST_BYTES = 4,
    GHOST_WAYS = 4,
};

/* All zeroes has no room, and finds nothing. */
struct ghosts {
    uint32_t (*sets)[GHOST_WAYS]; /* the newest first; 0 is a free place */
    struct heap *heap;            /* that will unmap them */
    size_t set_count;
    size_t added_count;
    uint64_t surveyed_hash;
};

/* Makes room for about so many. If that is far from the room it has, it starts afresh. */
void ghosts_fit(struct ghosts *ghosts, struct heap *heap, size_t count);
void ghosts_free(struct ghosts *ghosts);
/* Rises as ghosts are added, so that a new table does not push out many keys at once. */
size_t ghosts_memory_bytes(const struct ghosts *ghosts);

/* These two need ghosts_fit to have been called. */
void ghosts_add(struct ghosts *ghosts, uint64_t hash, uint32_t tick, struct key_history history);
/* Adds the next few to a census of them all. */
void ghosts_survey(struct ghosts *ghosts, uint32_t tick, struct census *census);

bool ghosts_take(struct ghosts *ghosts, uint64_t hash, uint32_t tick, struct key_history *history);

/* In hash order, like the sweep that adds to them. */
static inline uint32_t *ghosts_set_of(const struct ghosts *ghosts, uint64_t hash)
{
    return ghosts->sets[fraction_product(hash_evened(hash), ghosts->set_count)];
}

static inline void ghosts_prefetch(const struct ghosts *ghosts, uint64_t hash)
{
    if (ghosts->set_count > 0)
        prefetch_line(ghosts_set_of(ghosts, hash));
}
