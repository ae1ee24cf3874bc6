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

/* Pushes a table with the room that it would have after so many appends. Its room decides where `#`
 * stops once it has holes. */
static inline void stack_push_array(lua_State *lua, int count)
{
    lua_createtable(lua, count <= 2 ? count : 2 << (31 - __builtin_clz((unsigned)count - 1)), 0);
}

/* Replaces the value on top with a table that holds it under this name. */
void stack_wrap(lua_State *lua, const char *field);
/* Sets a field of the table on top. */
void stack_set_text(lua_State *lua, const char *field, const char *text);
/* Raises {err = text}, as a failed command does. */
int stack_raise(lua_State *lua, const char *text);

/* A function that takes the place of a library's. */
struct override {
    const char *library; /* a global */
    const char *name;
    lua_CFunction function;
};

/* Replaces a function of the table on top. The new one shares the old one's first upvalue. */
void stack_override(lua_State *lua, const char *name, lua_CFunction function);
void stack_override_all(lua_State *lua, const struct override *overrides, size_t count);

#define UPVALUE_ORIGINAL lua_upvalueindex(2)

/* Runs the old function in the frame of the new, so that errors name the script's line. */
static inline int stack_call_original(lua_State *lua)
{
    return lua_tocfunction(lua, UPVALUE_ORIGINAL)(lua);
}
