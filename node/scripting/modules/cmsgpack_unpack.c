/* msgpack-c's parser, as a template whose callbacks build Lua values. Its ready-made unpacker would
 * allocate by the lengths that the input claims, and stops at 32 levels. */
#include "node/scripting/modules/modules.h"

#include <limits.h>

#define MSGPACK_EMBED_STACK_SIZE NESTING_MAX
#include <msgpack/unpack.h>
#include <msgpack/unpack_define.h>

/* Values are on the Lua stack. All that the parser keeps of one is how many elements it has. */
#define msgpack_unpack_object int
#define msgpack_unpack_user lua_State *
#define msgpack_unpack_struct(name) struct parser##name
#define msgpack_unpack_func(result, name) static result parser##name
#define msgpack_unpack_callback(name) on##name

#define ON_NUMBER(name, type)                                     \
    static int on_##name(lua_State **lua, type value, int *count) \
    {                                                             \
        lua_pushnumber(*lua, (double)value);                      \
        return *count = 0;                                        \
    }
ON_NUMBER(uint8, uint8_t)
ON_NUMBER(uint16, uint16_t)
ON_NUMBER(uint32, uint32_t)
ON_NUMBER(int8, int8_t)
ON_NUMBER(int16, int16_t)
ON_NUMBER(int32, int32_t)
ON_NUMBER(int64, int64_t)
ON_NUMBER(float, float)
ON_NUMBER(double, double)

/* As in Redis, which reads it as signed. */
#define on_uint64(lua, value, count) on_int64(lua, (int64_t)(value), count)
#define on_root(lua) 0
#define on_nil(lua, count) (lua_pushnil(*(lua)), *(count) = 0)
#define on_true(lua, count) (lua_pushboolean(*(lua), true), *(count) = 0)
#define on_false(lua, count) (lua_pushboolean(*(lua), false), *(count) = 0)
#define on_str(lua, start, bytes, len, count) (lua_pushlstring(*(lua), bytes, len), *(count) = 0)
#define on_bin on_str
#define on_ext(lua, start, bytes, len, count) MSGPACK_UNPACK_PARSE_ERROR
#define on_array(lua, claimed, count) start_table(*(lua), count)
#define on_map(lua, claimed, count) start_table(*(lua), count)
#define on_array_item(lua, count, element) (lua_rawseti(*(lua), -2, ++*(count)), 0)
#define on_map_item(lua, count, key, value) (lua_rawset(*(lua), -3), 0)

/* It grows as in Redis, which decides the order of its keys. */
static int start_table(lua_State *lua, int *count)
{
    luaL_checkstack(lua, 3, "too many values to unpack");
    lua_newtable(lua);
    return *count = 0;
}

#include <msgpack/unpack_template.h>

static void push_next(lua_State *lua, struct slice input, size_t *offset)
{
    luaL_checkstack(lua, 2, "too many values to unpack: use unpack_one or unpack_limit");
    struct parser_context parser;
    parser.user = lua;
    parser_init(&parser);
    int outcome = parser_execute(&parser, input.data, input.len, offset);
    if (outcome == 0)
        luaL_error(lua, "Missing bytes in input.");
    if (outcome == MSGPACK_UNPACK_NOMEM_ERROR)
        luaL_error(lua, "Input nests more than %d levels.", NESTING_MAX);
    if (outcome < 0)
        luaL_error(lua, "Bad data format in input.");
    (void)parser_data;
}

/* With a limit or an offset, the values follow the next offset, which is -1 at the end. */
static int unpack_from(lua_State *lua, int limit, int first_offset)
{
    struct slice input = stack_check_slice(lua, 1);
    if (limit < 0 || first_offset < 0)
        return luaL_error(lua, "Invalid request to unpack with offset of %d and limit of %d.",
                          first_offset, limit);
    size_t offset = (size_t)first_offset;
    if (offset > input.len)
        return luaL_error(lua, "Start offset %d greater than input length %d.", first_offset,
                          (int)input.len);
    bool takes_all = limit == 0 && offset == 0;
    lua_settop(lua, 1);
    int count = 0;
    for (; offset < input.len && (takes_all || count < limit); count++)
        push_next(lua, input, &offset);
    if (takes_all)
        return count;
    lua_pushinteger(lua, offset == input.len ? -1 : (lua_Integer)offset);
    lua_replace(lua, 1);
    return count + 1;
}

int cmsgpack_unpack(lua_State *lua)
{
    return unpack_from(lua, 0, 0);
}

int cmsgpack_unpack_one(lua_State *lua)
{
    return unpack_from(lua, 1, luaL_optint(lua, 2, 0));
}

int cmsgpack_unpack_limit(lua_State *lua)
{
    return unpack_from(lua, luaL_checkint(lua, 2), luaL_optint(lua, 3, 0));
}
