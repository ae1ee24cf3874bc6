#include "node/store/usage/ghosts.h"

#include "proto/memory.h"

#include <sys/mman.h>

/* From the top of a ghost: bits of the hash, the count, the tick of the last use. */
enum {
    TICK_BITS = 12,
    TICK_MASK = (1 << TICK_BITS) - 1,
    COUNT_BITS = 5,
    COUNT_MAX = (1 << COUNT_BITS) - 1,
    PRINT_SHIFT = TICK_BITS + COUNT_BITS,
    AGE_MAX = TICK_MASK / 4 * 3, /* leaves time to grow older */
    SURVEYED_SETS = 8,
};

#define GOLDEN_STEP UINT64_C(0x9e3779b97f4a7c15)

static inline uint32_t fingerprint(uint64_t hash)
{
    uint32_t print = (uint32_t)hash & UINT32_MAX >> PRINT_SHIFT;
    return print + (print == 0);
}

static inline struct key_history history_of(uint32_t ghost, uint32_t tick)
{
    return (struct key_history){ghost >> TICK_BITS & COUNT_MAX, (tick - ghost) & TICK_MASK};
}

void ghosts_fit(struct ghosts *ghosts, struct heap *heap, size_t count)
{
    size_t set_count = count / GHOST_WAYS + 1;
    if (set_count < 2 * ghosts->set_count && 3 * set_count > 2 * ghosts->set_count)
        return;
    ghosts_free(ghosts);
    /* Mapped, so that clearing a large table takes no time. */
    size_t bytes = set_count * sizeof *ghosts->sets;
    void *sets = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (sets == MAP_FAILED)
        memory_exhausted(bytes);
    madvise(sets, bytes, MADV_HUGEPAGE);
    *ghosts = (struct ghosts){.sets = sets, .heap = heap, .set_count = set_count};
}

void ghosts_free(struct ghosts *ghosts)
{
    if (ghosts->sets != NULL)
        heap_unmap(ghosts->heap, ghosts->sets, ghosts->set_count * sizeof *ghosts->sets);
    *ghosts = (struct ghosts){0};
}

size_t ghosts_memory_bytes(const struct ghosts *ghosts)
{
    size_t set_count =
        ghosts->added_count < ghosts->set_count ? ghosts->added_count : ghosts->set_count;
    return set_count * sizeof *ghosts->sets;
}

void ghosts_add(struct ghosts *ghosts, uint64_t hash, uint32_t tick, struct key_history history)
{
    uint32_t used_tick = tick - (history.age < AGE_MAX ? history.age : AGE_MAX);
    uint32_t count = history.count < COUNT_MAX ? history.count : COUNT_MAX;
    uint32_t *set = ghosts_set_of(ghosts, hash);
    for (size_t way = GHOST_WAYS - 1; way > 0; way--)
        set[way] = set[way - 1];
    set[0] = fingerprint(hash) << PRINT_SHIFT | count << TICK_BITS | (used_tick & TICK_MASK);
    ghosts->added_count++;
}

bool ghosts_take(struct ghosts *ghosts, uint64_t hash, uint32_t tick, struct key_history *history)
{
    if (ghosts->set_count == 0)
        return false;
    uint32_t *set = ghosts_set_of(ghosts, hash);
    for (size_t way = 0; way < GHOST_WAYS; way++) {
        if (set[way] >> PRINT_SHIFT != fingerprint(hash))
            continue;
        *history = history_of(set[way], tick);
        memmove(set + way, set + way + 1, (GHOST_WAYS - 1 - way) * sizeof *set);
        set[GHOST_WAYS - 1] = 0;
        return true;
    }
    return false;
}

void ghosts_survey(struct ghosts *ghosts, uint32_t tick, struct census *census)
{
    for (size_t i = 0; i < SURVEYED_SETS; i++) {
        const uint32_t *set = ghosts_set_of(ghosts, hash_skewed(ghosts->surveyed_hash));
        for (size_t way = 0; way < GHOST_WAYS && set[way] != 0; way++)
            census_add(census, history_of(set[way], tick));
        /* Evenly spread, since neighbours were added at the same time. */
        ghosts->surveyed_hash += GOLDEN_STEP;
        ghosts_prefetch(ghosts,
                        hash_skewed(ghosts->surveyed_hash + (SURVEYED_SETS - 1) * GOLDEN_STEP));
    }
    census->sample_size += SURVEYED_SETS;
    census->population = ghosts->set_count;
}
