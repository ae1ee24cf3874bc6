#include "node/scripting/modules/builtins.h"

#include "node/scripting/vm/source.h"
#include "node/scripting/vm/vm.h"
#include "proto/number.h"

#include <lua5.1/lua-bitop.h>
#include <lualib.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

enum {
    /* Each takes the matcher about a hundred bytes of C stack, and it has no limit of its own. */
    PATTERN_BRANCHES_MAX = 5000,
    NUMBER_DIGITS = 14,
    HEX_DIGITS_MAX = 8,
    /* The low 16 bits of the state that srand48 sets. */
    RAND48_LOW_BITS = 0x330e,
};

/* An error that a command raised is caught as its text. */
static int base_pcall(lua_State *lua)
{
    int count = stack_call_original(lua);
    if (!lua_toboolean(lua, 1) && lua_istable(lua, -1)) {
        lua_getfield(lua, -1, "err");
        if (lua_isstring(lua, -1))
            lua_replace(lua, -2);
        /* Redis returns the field after any other table. */
        return lua_gettop(lua);
    }
    return count;
}

/* Lua's own count of the results overflows. */
static int base_unpack(lua_State *lua)
{
    if (lua_gettop(lua) > 1) {
        luaL_checktype(lua, 1, LUA_TTABLE);
        int64_t first = luaL_optint(lua, 2, 1);
        int64_t last = lua_isnoneornil(lua, 3) ? (int)lua_objlen(lua, 1) : luaL_checkint(lua, 3);
        if (last - first >= LUAI_MAXCSTACK)
            return luaL_error(lua, "too many results to unpack");
    }
    return stack_call_original(lua);
}

/* The collector is shared by all scripts, so none may stop or tune it. */
static int base_collectgarbage(lua_State *lua)
{
    const char *option = luaL_optstring(lua, 1, "");
    bool is_tuning = strcmp(option, "setpause") == 0 || strcmp(option, "setstepmul") == 0;
    if (!is_tuning && strcmp(option, "stop") != 0)
        return stack_call_original(lua);
    /* The earlier value, whose default is the same for both. */
    lua_pushinteger(lua, is_tuning ? LUAI_GCPAUSE : 0);
    return 1;
}

/* Lua's own calls strtod twice. */
static int base_tonumber(lua_State *lua)
{
    int64_t integer;
    if (lua_gettop(lua) != 1 || lua_type(lua, 1) != LUA_TSTRING ||
        !number_parse_integer(stack_slice(lua, 1), &integer))
        return stack_call_original(lua);
    lua_pushnumber(lua, (double)integer);
    return 1;
}

/* Lua's own calls sprintf. */
static int base_tostring(lua_State *lua)
{
    if (lua_type(lua, 1) != LUA_TNUMBER)
        return stack_call_original(lua);
    char room[NUMBER_TEXT_MAX];
    stack_push_slice(lua, number_format_digits(room, lua_tonumber(lua, 1), NUMBER_DIGITS));
    return 1;
}

/* A coroutine counts its own instructions, from its maker's setting. Without this, a tree of short
 * ones would never be watched. */
static int make_coroutine(lua_State *lua)
{
    vm_watch_soon(lua);
    return stack_call_original(lua);
}

static int match_pattern(lua_State *lua)
{
    if (lua_type(lua, 2) == LUA_TSTRING && lua_objlen(lua, 2) > PATTERN_BRANCHES_MAX) {
        size_t branches = 0;
        for (const char *at = lua_tostring(lua, 2); *at != '\0'; at++)
            branches += strchr("?*+-()", *at) != NULL;
        if (branches > PATTERN_BRANCHES_MAX)
            return luaL_error(lua, "pattern too complex");
    }
    return stack_call_original(lua);
}

static int string_find(lua_State *lua)
{
    return lua_toboolean(lua, 4) ? stack_call_original(lua) : match_pattern(lua);
}

/* Lua's own copies byte by byte, and leaves many times its result as garbage. */
static int string_rep(lua_State *lua)
{
    struct slice text = stack_check_slice(lua, 1);
    int count = luaL_checkint(lua, 2);
    size_t len = count > 0 ? text.len * (size_t)count : 0;
    struct vm *vm = vm_of(lua);
    vm_require_room(vm, len);
    vm->scratch.len = 0;
    char *result = buffer_reserve(&vm->scratch, len + text.len + 1);
    slice_copy_to(result, text);
    for (size_t done = text.len; done < len; done *= 2)
        memcpy(result + done, result, done < len - done ? done : len - done);
    lua_pushlstring(lua, result, len);
    return 1;
}

/* The library negates a negative width, which leaves the least one negative. */
static int bit_tohex(lua_State *lua)
{
    if (lua_isnumber(lua, 2)) {
        lua_getfield(lua, LUA_ENVIRONINDEX, "bit");
        lua_getfield(lua, -1, "tobit");
        lua_pushvalue(lua, 2);
        lua_call(lua, 1, 1);
        lua_pushnumber(lua, fmax(lua_tonumber(lua, -1), -HEX_DIGITS_MAX));
        lua_replace(lua, 2);
    }
    return stack_call_original(lua);
}

static void seed_random(struct vm *vm, uint32_t seed)
{
    vm->random[0] = RAND48_LOW_BITS;
    vm->random[1] = (unsigned short)seed;
    vm->random[2] = (unsigned short)(seed >> 16);
}

static int math_randomseed(lua_State *lua)
{
    seed_random(vm_of(lua), (uint32_t)luaL_checkint(lua, 1));
    return 0;
}

/* From rand48, so that a seed gives the numbers that it gives in Redis. */
static int math_random(lua_State *lua)
{
    double fraction = (double)(nrand48(vm_of(lua)->random) % INT32_MAX) / INT32_MAX;
    int count = lua_gettop(lua);
    if (count > 2)
        return luaL_error(lua, "wrong number of arguments");
    if (count == 0) {
        lua_pushnumber(lua, fraction);
        return 1;
    }
    double least = count == 2 ? luaL_checkint(lua, 1) : 1;
    double most = luaL_checkint(lua, count);
    luaL_argcheck(lua, least <= most, count, "interval is empty");
    lua_pushnumber(lua, least + floor(fraction * (most - least + 1)));
    return 1;
}

static int os_clock(lua_State *lua)
{
    lua_pushnumber(lua, (double)clock() / CLOCKS_PER_SEC);
    return 1;
}

void builtins_open(lua_State *lua)
{
    static const lua_CFunction libraries[] = {luaopen_base, luaopen_table, luaopen_string,
                                              luaopen_math, luaopen_bit};
    static const struct override overrides[] = {
        {"_G", "pcall", base_pcall},
        {"_G", "unpack", base_unpack},
        {"_G", "collectgarbage", base_collectgarbage},
        {"_G", "tonumber", base_tonumber},
        {"_G", "tostring", base_tostring},
        {"_G", "load", source_load},
        {"_G", "loadstring", source_loadstring},
        {"coroutine", "create", make_coroutine},
        {"coroutine", "wrap", make_coroutine},
        {"string", "find", string_find},
        {"string", "match", match_pattern},
        {"string", "gmatch", match_pattern},
        {"string", "gfind", match_pattern},
        {"string", "gsub", match_pattern},
        {"string", "rep", string_rep},
        {"math", "random", math_random},
        {"math", "randomseed", math_randomseed},
        {"bit", "tohex", bit_tohex},
    };
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        lua_pushcfunction(lua, libraries[i]);
        lua_call(lua, 0, 0);
    }
    stack_override_all(lua, overrides, COUNT_OF(overrides));
    lua_pushcfunction(lua, os_clock);
    stack_wrap(lua, "clock");
    lua_setglobal(lua, "os");
    struct vm *vm = vm_of(lua);
    seed_random(vm, (uint32_t)random_next(&vm->host->store->random));
}
