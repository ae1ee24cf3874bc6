#include "node/scripting/stack.h"

void stack_wrap(lua_State *lua, const char *field)
{
    lua_createtable(lua, 0, 1);
    lua_insert(lua, -2);
    lua_setfield(lua, -2, field);
}

int stack_raise(lua_State *lua, const char *text)
{
    lua_pushstring(lua, text);
    stack_wrap(lua, "err");
    return lua_error(lua);
}
