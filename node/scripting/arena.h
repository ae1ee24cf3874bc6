/* The memory of one Lua state. It comes from LuaJIT's own allocator, which knows the addresses that
 * LuaJIT can use and returns all when the state closes. That one is slow to free and reuse the
 * small blocks that scripts live on, so some of those are kept here, by size. */
#pragma once

#include <lua.h>

enum {
    ARENA_SIZE_STEP = 4,
    ARENA_SMALL_BYTES_MAX = 256,
};

struct arena {
    lua_Alloc allocate;
    void *context;
    size_t spare_bytes;
    struct spare_block *spares[ARENA_SMALL_BYTES_MAX / ARENA_SIZE_STEP + 1];
};

/* Allocates, resizes or frees, as a lua_Alloc does. */
void *arena_resize(struct arena *arena, void *block, size_t old_size, size_t size);
