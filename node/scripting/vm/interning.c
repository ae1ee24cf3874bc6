/* Lua keeps one copy of each string, found by a hash that skips bytes of any string of 32 or more.
 * Long keys or values that differ only in those bytes collide, so that reading n of them takes n²
 * steps. Redis patches the hash to read every byte, which also decides the order of a table's keys.
 *
 * Here the linker sends Lua's calls of luaS_newlstr to this file instead (--wrap). That needs the
 * beginnings of three private structs, which are those of 5.1.5, the last release of Lua 5.1. */
#include <lua.h>
#include <stdint.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

_Static_assert(__builtin_strcmp(LUA_RELEASE, "Lua 5.1.5") == 0, "the layouts below are 5.1.5's");

enum {
    /* Redis's hash takes several cycles a byte. Longer strings are values, and seldom keys. */
    ORDERED_BYTES_MAX = 64,
    /* The collector's two colours for what it has not reached. They swap roles at each cycle. */
    WHITES = 3,
};

struct lua_string {
    struct lua_string *next;
    uint8_t type;
    uint8_t colour;
    uint8_t keyword;
    uint32_t hash;
    size_t len;
    char bytes[];
};

struct lua_shared {
    struct lua_string **buckets;
    uint32_t string_count;
    int bucket_count;
    lua_Alloc allocate;
    void *allocate_context;
    uint8_t current_white;
};

struct lua_thread {
    void *next;
    uint8_t type, colour, status;
    void *top, *base;
    struct lua_shared *shared;
};

void *lua_reallocate(lua_State *lua, void *block, size_t old_size,
                     size_t size) __asm__("luaM_realloc_");
void lua_resize_strings(lua_State *lua, int bucket_count) __asm__("luaS_resize");
struct lua_string *intern(lua_State *lua, const char *bytes,
                          size_t len) __asm__("__wrap_luaS_newlstr");

static uint32_t hash_of(const char *bytes, size_t len)
{
    if (len > ORDERED_BYTES_MAX)
        return (uint32_t)XXH3_64bits(bytes, len);
    uint32_t hash = (uint32_t)len;
#pragma GCC unroll 4
    while (len > 0)
        hash ^= (hash << 5) + (hash >> 2) + (uint8_t)bytes[--len];
    return hash;
}

static struct lua_string **bucket_of(const struct lua_shared *shared, uint32_t hash)
{
    return &shared->buckets[hash & (uint32_t)(shared->bucket_count - 1)];
}

static struct lua_string *add(lua_State *lua, struct lua_shared *shared, const char *bytes,
                              size_t len, uint32_t hash)
{
    struct lua_string *string = lua_reallocate(lua, NULL, 0, sizeof *string + len + 1);
    struct lua_string **bucket = bucket_of(shared, hash);
    *string = (struct lua_string){*bucket, LUA_TSTRING, shared->current_white & WHITES,
                                  .hash = hash, .len = len};
    if (len > 0)
        memcpy(string->bytes, bytes, len);
    string->bytes[len] = '\0';
    *bucket = string;
    if (++shared->string_count > (uint32_t)shared->bucket_count &&
        shared->bucket_count < INT32_MAX / 2)
        lua_resize_strings(lua, shared->bucket_count * 2);
    return string;
}

__attribute__((used)) struct lua_string *intern(lua_State *lua, const char *bytes, size_t len)
{
    struct lua_shared *shared = ((const struct lua_thread *)lua)->shared;
    uint32_t hash = hash_of(bytes, len);
    for (struct lua_string *known = *bucket_of(shared, hash); known != NULL; known = known->next) {
        if (known->hash != hash || known->len != len ||
            (len > 0 && memcmp(known->bytes, bytes, len) != 0))
            continue;
        /* The sweep that is under way would free it. */
        if ((known->colour & ~shared->current_white & WHITES) != 0)
            known->colour ^= WHITES;
        return known;
    }
    return add(lua, shared, bytes, len, hash);
}
