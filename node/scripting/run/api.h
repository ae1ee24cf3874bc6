/* The `redis` table, which each of these pushes. */
#pragma once

#include <lua.h>

/* As a running script sees it, and as a library does while it loads. */
void api_open(lua_State *lua);
void api_open_for_loading(lua_State *lua, lua_CFunction register_function);
