/* Compiles Lua 5.1 source, never bytecode, with LuaJIT. */
#pragma once

#include "node/scripting/vm.h"

/* Pushes the function, or the error if it returns false. */
bool source_compile(lua_State *lua, struct slice source, const char *chunk_name);
