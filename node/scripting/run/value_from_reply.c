#include "node/scripting/run/values.h"

#include "proto/number.h"

#include <math.h>

/* Each of these reads from *at, and leaves it after the line. */

static struct slice read_line(const char **at)
{
    struct slice line = {*at, 0};
    while (line.data[line.len] != '\r')
        line.len++;
    *at += line.len + 2;
    return line;
}

static inline int64_t read_integer(const char **at)
{
    bool is_negative = **at == '-';
    uint64_t magnitude = 0;
    const char *digit = *at + is_negative;
    for (; *digit != '\r'; digit++)
        magnitude = magnitude * 10 + (uint64_t)(*digit - '0');
    *at = digit + 2;
    return (int64_t)(is_negative ? -magnitude : magnitude);
}

static void push_next(lua_State *lua, const char **at);

static void push_aggregate(lua_State *lua, char type, int count, const char **at)
{
    bool is_array = type != AGGREGATE_MAP && type != AGGREGATE_SET;
    luaL_checkstack(lua, 6, "reply nests too deeply");
    /* The order of keys, and the length of an array with nils, depend on how the table grew. */
    stack_push_array(lua, is_array && !vm_of(lua)->command_reply.resp3 ? count : 0);
    for (int i = 1; i <= count; i++) {
        push_next(lua, at);
        if (is_array) {
            lua_rawseti(lua, -2, i);
            continue;
        }
        if (type == AGGREGATE_MAP)
            push_next(lua, at);
        else
            lua_pushboolean(lua, true);
        lua_rawset(lua, -3);
    }
    if (!is_array)
        stack_wrap(lua, type == AGGREGATE_MAP ? "map" : "set");
}

static void push_verbatim(lua_State *lua, struct slice text)
{
    stack_push_slice(lua, slice_after(text, 4));
    stack_wrap(lua, "string");
    lua_pushlstring(lua, text.data, 3);
    lua_setfield(lua, -2, "format");
    stack_wrap(lua, "verbatim_string");
}

static void push_counted(lua_State *lua, char type, const char **at)
{
    int64_t count = read_integer(at);
    if (count < 0) {
        lua_pushboolean(lua, false);
    } else if (type == '$' || type == '=') {
        struct slice text = {*at, (size_t)count};
        *at += count + 2;
        if (type == '$')
            stack_push_slice(lua, text);
        else
            push_verbatim(lua, text);
    } else {
        push_aggregate(lua, type, (int)count, at);
    }
}

static void push_next(lua_State *lua, const char **at)
{
    char type = *(*at)++;
    double number;
    switch (type) {
    case ':':
        lua_pushnumber(lua, (double)read_integer(at));
        break;
    case '+':
    case '-':
    case '(':
        stack_push_slice(lua, read_line(at));
        stack_wrap(lua, type == '+' ? "ok" : type == '-' ? "err" : "big_number");
        break;
    case '_':
        read_line(at);
        lua_pushnil(lua);
        break;
    case '#':
        lua_pushboolean(lua, read_line(at).data[0] == 't');
        break;
    case ',':
        lua_pushnumber(lua, number_parse_double(read_line(at), &number) ? number : NAN);
        stack_wrap(lua, "double");
        break;
    default:
        push_counted(lua, type, at);
    }
}

void value_from_reply(lua_State *lua, struct slice reply)
{
    if (reply.len == 0)
        lua_pushboolean(lua, false);
    else
        push_next(lua, &reply.data);
}
