/* lua-cjson, kept within the script's limits. It takes its buffers from malloc, counts their bytes
 * in an int, and ends the process when one cannot grow. */
#include "node/scripting/modules.h"

#include <lua5.1/lua-cjson.h>

enum {
    /* Escapes can make this six times as long, and the buffer doubles. */
    ENCODED_BYTES_MAX = 128 << 20,
    SCALAR_BYTES = 4,
    KEPT_BUFFER_BYTES = 64 << 10,
    /* The most that Lua takes for what one character of JSON starts. */
    DECODED_BYTES_PER_MARK = 96,
};

/* A wrapper shares the first upvalue with the function that it wraps, so it can call that in its
 * own frame, and errors name the script's line. */
#define UPVALUE_WRAPPED lua_upvalueindex(2)
#define UPVALUE_SPARSE_SETTING lua_upvalueindex(3)

static const char RESET_FUNCTION[] = "reset cjson";
static const char SETTINGS_RESET[] =
    "local cjson, keep_buffer = ...\n"
    "return function()\n"
    "  cjson.encode_sparse_array(false, 2, 10) cjson.encode_number_precision(14)\n"
    "  cjson.encode_max_depth(1000) cjson.decode_max_depth(1000)\n"
    "  cjson.encode_invalid_numbers(false) cjson.decode_invalid_numbers(true)\n"
    "  keep_buffer(false) keep_buffer(true)\n"
    "end";

static int call_wrapped(lua_State *lua)
{
    return lua_tocfunction(lua, UPVALUE_WRAPPED)(lua);
}

/* For a call that would leak its buffer if it were left by a jump. Check its room first. */
static int call_to_the_end(lua_State *lua)
{
    struct vm *vm = vm_of(lua);
    lua_pushvalue(lua, UPVALUE_WRAPPED);
    lua_insert(lua, 1);
    vm->may_pass_limit = true;
    int status = lua_pcall(lua, lua_gettop(lua) - 1, 1, 0);
    vm->may_pass_limit = false;
    return status == 0 ? 1 : luaL_error(lua, "%s", lua_tostring(lua, -1));
}

/* Whether cjson writes a null for each gap in such an array. */
static bool fills_gaps(lua_State *lua, double last_index, double count)
{
    lua_pushvalue(lua, UPVALUE_SPARSE_SETTING);
    lua_call(lua, 0, 3);
    double ratio = lua_tonumber(lua, -2);
    bool fills = ratio == 0 || last_index <= count * ratio || last_index <= lua_tonumber(lua, -1);
    lua_pop(lua, 3);
    return fills;
}

/* Adds about the least that the value on top takes as JSON, and pops it. */
static void measure(lua_State *lua, unsigned depth, double *bytes)
{
    int type = lua_type(lua, -1);
    *bytes += SCALAR_BYTES + (type == LUA_TSTRING ? (double)lua_objlen(lua, -1) : 0);
    if (type == LUA_TTABLE) {
        if (depth > NESTING_MAX || !lua_checkstack(lua, 5))
            luaL_error(lua, "Cannot serialise, excessive nesting (%d)", (int)depth);
        size_t count = 0;
        double last_index = 0;
        for (lua_pushnil(lua); lua_next(lua, -2); count++) {
            if (lua_type(lua, -2) != LUA_TNUMBER)
                *bytes += SCALAR_BYTES + (double)lua_objlen(lua, -2);
            else if (lua_tonumber(lua, -2) > last_index)
                last_index = lua_tonumber(lua, -2);
            measure(lua, depth + 1, bytes);
        }
        if (last_index > (double)count && fills_gaps(lua, last_index, (double)count))
            *bytes += (last_index - (double)count) * SCALAR_BYTES;
    }
    if (*bytes > ENCODED_BYTES_MAX)
        luaL_error(lua, "Cannot serialise, the text would pass %d MB", ENCODED_BYTES_MAX >> 20);
    lua_pop(lua, 1);
}

static size_t require_room_to_encode(lua_State *lua)
{
    luaL_argcheck(lua, lua_gettop(lua) == 1, 1, "expected 1 argument");
    double bytes = 0;
    lua_pushvalue(lua, 1);
    measure(lua, 1, &bytes);
    vm_require_room(vm_of(lua), (size_t)bytes);
    return (size_t)bytes;
}

static int encode_in_kept_buffer(lua_State *lua)
{
    vm_of(lua)->json_is_altered |= require_room_to_encode(lua) > KEPT_BUFFER_BYTES;
    return call_wrapped(lua);
}

static int encode_in_own_buffer(lua_State *lua)
{
    require_room_to_encode(lua);
    return call_to_the_end(lua);
}

static size_t decoded_bytes_at_most(struct slice text)
{
    size_t marks = 0;
    bool is_quoted = false;
    for (size_t i = 0; i < text.len; i++) {
        char byte = text.data[i];
        i += is_quoted && byte == '\\';
        is_quoted ^= byte == '"';
        marks += !is_quoted && (byte == '[' || byte == '{' || byte == ',' || byte == ':');
    }
    return text.len + marks * DECODED_BYTES_PER_MARK;
}

static int decode(lua_State *lua)
{
    struct vm *vm = vm_of(lua);
    struct slice text = stack_slice(lua, 1);
    if (vm->used_bytes + text.len * DECODED_BYTES_PER_MARK > vm->hub->config->script_memory_limit)
        vm_require_room(vm, decoded_bytes_at_most(text));
    return call_to_the_end(lua);
}

static int change_setting(lua_State *lua)
{
    vm_of(lua)->json_is_altered = true;
    return call_wrapped(lua);
}

static int ignore_setting(lua_State *lua)
{
    lua_pushboolean(lua, lua_isnoneornil(lua, 1) || lua_toboolean(lua, 1));
    return 1;
}

static int new_module(lua_State *lua);

/* Pushes the module, and above it the real encode_keep_buffer. */
static void push_module(lua_State *lua, lua_CFunction encode)
{
    const luaL_Reg wrappers[] = {
        {"encode", encode},
        {"decode", decode},
        {"encode_sparse_array", change_setting},
        {"encode_max_depth", change_setting},
        {"decode_max_depth", change_setting},
        {"encode_number_precision", change_setting},
        {"encode_keep_buffer", ignore_setting},
        {"encode_invalid_numbers", change_setting},
        {"decode_invalid_numbers", change_setting},
    };
    lua_pushcfunction(lua, luaopen_cjson);
    lua_call(lua, 0, 1);
    int module = lua_gettop(lua);
    lua_getfield(lua, module, "encode_keep_buffer");
    lua_getfield(lua, module, "encode_sparse_array");
    for (size_t i = 0; i < COUNT_OF(wrappers); i++) {
        lua_getfield(lua, module, wrappers[i].name);
        lua_getupvalue(lua, -1, 1);
        lua_insert(lua, -2);
        lua_pushvalue(lua, module + 2);
        lua_pushcclosure(lua, wrappers[i].func, 3);
        lua_setfield(lua, module, wrappers[i].name);
    }
    lua_pushcfunction(lua, new_module);
    lua_setfield(lua, module, "new");
    lua_pop(lua, 1);
}

/* A kept buffer counts towards no limit, and a script can make any number of these. */
static int new_module(lua_State *lua)
{
    push_module(lua, encode_in_own_buffer);
    lua_pushboolean(lua, false);
    lua_call(lua, 1, 0);
    return 1;
}

void json_open(lua_State *lua)
{
    push_module(lua, encode_in_kept_buffer);
    luaL_loadbuffer(lua, SETTINGS_RESET, sizeof SETTINGS_RESET - 1, "=cjson");
    lua_pushvalue(lua, -3);
    lua_pushvalue(lua, -3);
    lua_call(lua, 2, 1);
    lua_setfield(lua, LUA_REGISTRYINDEX, RESET_FUNCTION);
    lua_pop(lua, 1);
}

void json_reset(lua_State *lua)
{
    lua_getfield(lua, LUA_REGISTRYINDEX, RESET_FUNCTION);
    lua_call(lua, 0, 0);
    vm_of(lua)->json_is_altered = false;
}
