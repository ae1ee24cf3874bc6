/* What a script can see, and that it can change none of it. */
#pragma once

#include "node/scripting/vm.h"

void sandbox_furnish(lua_State *lua);
/* Chooses the globals: SLOT_GLOBALS or SLOT_LOADING_GLOBALS. */
void sandbox_show(lua_State *lua, enum vm_slot globals);
