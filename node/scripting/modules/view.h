/* Read-only tables, which Lua lacks. A view is an empty table whose locked metatable leads to the
 * real one. No script ever holds the real table. */
#pragma once

#include "node/scripting/vm/stack.h"

/* Replaces the table on top with a view of it. */
void view_make(lua_State *lua);
/* Makes the functions that bypass metatables treat a view as the table that it shows. Call it on
 * the real globals. */
void view_guard_raw_access(lua_State *lua);
