/* What a script can see, and that it can change none of it. */
#pragma once

#include "node/scripting/vm/vm.h"

void sandbox_furnish(lua_State *lua);
/* Fills SLOT_LOADING_GLOBALS, after that. */
void sandbox_allow_loading(lua_State *lua, lua_CFunction register_function);
/* As source_compile, for a task. */
bool sandbox_compile(lua_State *lua, struct slice source, const char *chunk_name);
/* Chooses the globals: SLOT_RUNNING_GLOBALS or SLOT_LOADING_GLOBALS. */
void sandbox_show(lua_State *lua, enum vm_slot globals);
