/* Lua's own libraries and `bit`, changed where they are unsafe or where Redis changes them. */
#pragma once

#include <lua.h>

/* Adds them to the real globals, with much that a script must not see. */
void builtins_open(lua_State *lua);
