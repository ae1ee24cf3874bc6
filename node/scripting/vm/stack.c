#include "node/scripting/vm/stack.h"

void stack_wrap(lua_State *lua, const char *field)
{
    lua_createtable(lua, 0, 1);
    lua_insert(lua, -2);
    lua_setfield(lua, -2, field);
}

void stack_set_text(lua_State *lua, const char *field, const char *text)
{
    lua_pushstring(lua, text);
    lua_setfield(lua, -2, field);
}

int stack_raise(lua_State *lua, const char *text)
{
    lua_pushstring(lua, text);
    stack_wrap(lua, "err");
    return lua_error(lua);
}

void stack_override(lua_State *lua, const char *name, lua_CFunction function)
{
    lua_getfield(lua, -1, name);
    if (lua_getupvalue(lua, -1, 1) == NULL)
        lua_pushnil(lua);
    lua_insert(lua, -2);
    lua_pushcclosure(lua, function, 2);
    lua_setfield(lua, -2, name);
}

void stack_override_all(lua_State *lua, const struct override *overrides, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        lua_getglobal(lua, overrides[i].library);
        stack_override(lua, overrides[i].name, overrides[i].function);
        lua_pop(lua, 1);
    }
}
