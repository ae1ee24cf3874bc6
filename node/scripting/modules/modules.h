/* The libraries that Redis adds to Lua. Each open function pushes a new table. */
#pragma once

#include "node/scripting/vm/vm.h"

void json_open(lua_State *lua);
/* Undoes what a script has done to cjson's settings. */
void json_reset(lua_State *lua);

void struct_open(lua_State *lua);

void cmsgpack_open(lua_State *lua);
int cmsgpack_unpack(lua_State *lua);
int cmsgpack_unpack_one(lua_State *lua);
int cmsgpack_unpack_limit(lua_State *lua);
