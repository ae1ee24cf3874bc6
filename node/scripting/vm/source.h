/* Compiles Lua source, and never takes bytecode. */
#pragma once

#include "node/scripting/vm/stack.h"

/* Pushes the function, or the error if it returns false. */
bool source_compile(lua_State *lua, struct slice source, const char *chunk_name);

/* Lua's `loadstring` and `load`. */
int source_loadstring(lua_State *lua);
int source_load(lua_State *lua);
