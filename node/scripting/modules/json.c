/* The `cjson` table. lua-cjson checks and keeps the settings, and those for encoding are copied. */
#include "node/scripting/modules/json.h"

#include "node/scripting/modules/modules.h"

#include <lua5.1/lua-cjson.h>

static const char RESET_FUNCTION[] = "reset cjson";
static const char SETTINGS_RESET[] =
    "local cjson = ...\n"
    "return function()\n"
    "  cjson.encode_sparse_array(false, 2, 10) cjson.encode_number_precision(14)\n"
    "  cjson.encode_max_depth(1000) cjson.decode_max_depth(1000)\n"
    "  cjson.encode_invalid_numbers(false) cjson.decode_invalid_numbers(true)\n"
    "  cjson.encode_keep_buffer(true) cjson.decode_array_with_array_mt(false)\n"
    "end";

/* A module's functions have a table that holds its settings as their environment. */
static struct json_settings *settings_of(lua_State *lua)
{
    lua_rawgeti(lua, LUA_ENVIRONINDEX, 1);
    struct json_settings *settings = lua_touserdata(lua, -1);
    lua_pop(lua, 1);
    return settings;
}

static int encode(lua_State *lua)
{
    luaL_argcheck(lua, lua_gettop(lua) == 1, 1, "expected 1 argument");
    json_encode(lua, settings_of(lua));
    return 1;
}

static int decode(lua_State *lua)
{
    luaL_argcheck(lua, lua_gettop(lua) == 1, 1, "expected 1 argument");
    json_decode(lua, settings_of(lua));
    return 1;
}

/* Leaves the setting's values on top. */
static int change_setting(lua_State *lua)
{
    vm_of(lua)->json_is_altered = true;
    return stack_call_original(lua);
}

static int encode_max_depth(lua_State *lua)
{
    change_setting(lua);
    settings_of(lua)->depth_max = (int)lua_tointeger(lua, -1);
    return 1;
}

static int encode_number_precision(lua_State *lua)
{
    change_setting(lua);
    settings_of(lua)->precision = (int)lua_tointeger(lua, -1);
    return 1;
}

static int encode_invalid_numbers(lua_State *lua)
{
    change_setting(lua);
    settings_of(lua)->invalid_numbers = lua_isstring(lua, -1)    ? JSON_INVALID_AS_NULL
                                        : lua_toboolean(lua, -1) ? JSON_INVALID_WRITTEN
                                                                 : JSON_INVALID_REFUSED;
    return 1;
}

static int encode_sparse_array(lua_State *lua)
{
    change_setting(lua);
    struct json_settings *settings = settings_of(lua);
    settings->is_sparse_converted = lua_toboolean(lua, -3);
    settings->sparse_ratio = (int)lua_tointeger(lua, -2);
    settings->sparse_safe = (int)lua_tointeger(lua, -1);
    return 3;
}

static int change_switch(lua_State *lua, bool *is_on)
{
    static const char *const words[] = {"off", "on", NULL};
    luaL_argcheck(lua, lua_gettop(lua) <= 1, 2, "found too many arguments");
    vm_of(lua)->json_is_altered = true;
    if (lua_isboolean(lua, 1))
        *is_on = lua_toboolean(lua, 1);
    else if (!lua_isnoneornil(lua, 1))
        *is_on = luaL_checkoption(lua, 1, NULL, words);
    lua_pushboolean(lua, *is_on);
    return 1;
}

static int encode_keep_buffer(lua_State *lua)
{
    return change_switch(lua, &settings_of(lua)->keeps_buffer);
}

static int decode_array_with_array_mt(lua_State *lua)
{
    return change_switch(lua, &settings_of(lua)->marks_arrays);
}

static int new_module(lua_State *lua)
{
    static const luaL_Reg overrides[] = {
        {"new", new_module},
        {"encode", encode},
        {"decode", decode},
        {"encode_sparse_array", encode_sparse_array},
        {"encode_max_depth", encode_max_depth},
        {"encode_number_precision", encode_number_precision},
        {"encode_invalid_numbers", encode_invalid_numbers},
        {"encode_keep_buffer", encode_keep_buffer},
        {"decode_max_depth", change_setting},
        {"decode_invalid_numbers", change_setting},
        {"decode_array_with_array_mt", decode_array_with_array_mt},
    };
    lua_newtable(lua);
    *(struct json_settings *)lua_newuserdata(lua, sizeof(struct json_settings)) =
        (struct json_settings){.depth_max = 1000,
                               .precision = 14,
                               .sparse_ratio = 2,
                               .sparse_safe = 10,
                               .keeps_buffer = true};
    lua_rawseti(lua, -2, 1);
    lua_pushcfunction(lua, luaopen_cjson);
    lua_call(lua, 0, 1);
    /* This frees a buffer that only the library's encoder would use. */
    lua_getfield(lua, -1, "encode_keep_buffer");
    lua_pushboolean(lua, false);
    lua_call(lua, 1, 0);
    for (size_t i = 0; i < COUNT_OF(overrides); i++) {
        stack_override(lua, overrides[i].name, overrides[i].func);
        lua_getfield(lua, -1, overrides[i].name);
        lua_pushvalue(lua, -3);
        lua_setfenv(lua, -2);
        lua_pop(lua, 1);
    }
    lua_remove(lua, -2);
    return 1;
}

void json_open(lua_State *lua)
{
    new_module(lua);
    luaL_loadbuffer(lua, SETTINGS_RESET, sizeof SETTINGS_RESET - 1, "=cjson");
    lua_pushvalue(lua, -2);
    lua_call(lua, 1, 1);
    lua_setfield(lua, LUA_REGISTRYINDEX, RESET_FUNCTION);
}

void json_reset(lua_State *lua)
{
    lua_getfield(lua, LUA_REGISTRYINDEX, RESET_FUNCTION);
    lua_call(lua, 0, 0);
    vm_of(lua)->json_is_altered = false;
}
