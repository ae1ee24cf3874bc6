/* Replies as Lua values, and Lua values as replies. */
#pragma once

#include "node/scripting/vm/vm.h"

/* Pushes the value of a well-formed reply. */
void value_from_reply(lua_State *lua, struct slice reply);
/* Writes the value on top of the main stack, or an error if it nests too deeply. */
void value_to_reply(struct vm *vm, struct reply *reply);
