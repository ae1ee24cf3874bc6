/* Values on Lua's stack, as C needs them. */
#pragma once

#include "proto/slice.h"

#include <lauxlib.h>

/* A number as Redis on x86-64 casts it, also where C leaves that undefined. */
static inline int64_t integer_of(double number)
{
    return number >= -0x1p63 && number < 0x1p63 ? (int64_t)number : INT64_MIN;
}

static inline uint64_t unsigned_of(double number)
{
    return number >= 0 && number < 0x1p64 ? (uint64_t)number : (uint64_t)integer_of(number);
}

/* Its data is NULL unless the value is a string or a number, which is turned into one. */
static inline struct slice stack_slice(lua_State *lua, int index)
{
    struct slice text;
    text.data = lua_tolstring(lua, index, &text.len);
    return text;
}

static inline struct slice stack_check_slice(lua_State *lua, int argument)
{
    struct slice text;
    text.data = luaL_checklstring(lua, argument, &text.len);
    return text;
}

static inline void stack_push_slice(lua_State *lua, struct slice text)
{
    lua_pushlstring(lua, text.data, text.len);
}

/* Replaces the value on top with a table that holds it under this name. */
void stack_wrap(lua_State *lua, const char *field);
/* Raises {err = text}, as a failed command does. */
int stack_raise(lua_State *lua, const char *text);
