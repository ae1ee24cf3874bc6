#include "node/scripting/arena.h"

#include <stdbool.h>

enum {
    SPARE_BYTES_MAX = 512 << 10
};

struct spare_block {
    struct spare_block *next;
};

static inline bool is_small(size_t size)
{
    return size >= sizeof(struct spare_block) && size <= ARENA_SMALL_BYTES_MAX &&
           size % ARENA_SIZE_STEP == 0;
}

static inline void *take_spare(struct arena *arena, size_t size)
{
    struct spare_block *spare = arena->spares[size / ARENA_SIZE_STEP];
    arena->spares[size / ARENA_SIZE_STEP] = spare->next;
    arena->spare_bytes -= size;
    return spare;
}

static __attribute__((noinline)) void free_spares(struct arena *arena)
{
    for (size_t size = 0; size <= ARENA_SMALL_BYTES_MAX; size += ARENA_SIZE_STEP) {
        while (arena->spares[size / ARENA_SIZE_STEP] != NULL)
            arena->allocate(arena->context, take_spare(arena, size), size, 0);
    }
}

void *arena_resize(struct arena *arena, void *block, size_t old_size, size_t size)
{
    if (block == NULL && is_small(size)) {
        if (arena->spares[size / ARENA_SIZE_STEP] != NULL)
            return take_spare(arena, size);
        /* The room is taken up by sizes that are no longer wanted. */
        if (arena->spare_bytes >= SPARE_BYTES_MAX)
            free_spares(arena);
    } else if (block != NULL && size == 0 && is_small(old_size) &&
               arena->spare_bytes < SPARE_BYTES_MAX) {
        struct spare_block *spare = block;
        spare->next = arena->spares[old_size / ARENA_SIZE_STEP];
        arena->spares[old_size / ARENA_SIZE_STEP] = spare;
        arena->spare_bytes += old_size;
        return NULL;
    }
    return arena->allocate(arena->context, block, old_size, size);
}
