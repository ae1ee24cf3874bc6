/* Reads what Lua's compiler made, as lua_dump writes it. */
#pragma once

#include "node/scripting/vm/vm.h"

/* False only if neither the Lua function on top nor any inside it assigns to a global. */
bool bytecode_may_set_global(lua_State *lua);
