#include "node/scripting/modules/view.h"

#define ERR_READ_ONLY "Attempt to modify a readonly table"

/* Its address, which no script can make, is the first element of a view's metatable. */
static char view_mark;

static int refuse_assignment(lua_State *lua)
{
    return luaL_error(lua, ERR_READ_ONLY);
}

void view_make(lua_State *lua)
{
    lua_newtable(lua);
    lua_insert(lua, -2);
    /* The first key keeps its slot, so it is found at the first try. */
    lua_createtable(lua, 1, 4);
    lua_insert(lua, -2);
    lua_setfield(lua, -2, "__index");
    lua_pushcfunction(lua, refuse_assignment);
    lua_setfield(lua, -2, "__newindex");
    lua_pushboolean(lua, false);
    lua_setfield(lua, -2, "__metatable");
    lua_pushlightuserdata(lua, &view_mark);
    lua_rawseti(lua, -2, 1);
    lua_setmetatable(lua, -2);
}

static bool is_given_view(lua_State *lua)
{
    if (!lua_getmetatable(lua, 1))
        return false;
    lua_rawgeti(lua, -1, 1);
    bool is_view = lua_touserdata(lua, -1) == &view_mark;
    lua_pop(lua, 2);
    return is_view;
}

static void look_behind(lua_State *lua)
{
    if (is_given_view(lua)) {
        luaL_getmetafield(lua, 1, "__index");
        lua_replace(lua, 1);
    }
}

/* For a function that does not hand its table on. */
static int read_raw(lua_State *lua)
{
    look_behind(lua);
    return stack_call_original(lua);
}

static int write_raw(lua_State *lua)
{
    if (!is_given_view(lua))
        return stack_call_original(lua);
    lua_pushliteral(lua, ERR_READ_ONLY);
    return lua_error(lua);
}

static int next_behind(lua_State *lua)
{
    luaL_checktype(lua, 1, LUA_TTABLE);
    look_behind(lua);
    lua_settop(lua, 2);
    return lua_next(lua, 1) ? 2 : 0;
}

static int pairs(lua_State *lua)
{
    if (!is_given_view(lua))
        return stack_call_original(lua);
    lua_pushcfunction(lua, next_behind);
    lua_pushvalue(lua, 1);
    lua_pushnil(lua);
    return 3;
}

void view_guard_raw_access(lua_State *lua)
{
    static const struct override overrides[] = {
        {"_G", "rawget", read_raw},
        {"_G", "next", read_raw},
        {"table", "foreach", read_raw},
        {"_G", "rawset", write_raw},
        {"_G", "setmetatable", write_raw},
        {"table", "insert", write_raw},
        {"_G", "pairs", pairs},
    };
    stack_override_all(lua, overrides, COUNT_OF(overrides));
}
