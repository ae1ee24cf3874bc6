#include "node/scripting/modules/modules.h"

#include <float.h>
#include <math.h>
#include <msgpack.h>

/* As in Redis, a table below this depth becomes nil, which also ends a cycle. */
enum {
    PACKED_DEPTH_MAX = 16
};

static int append_packed(void *context, const char *bytes, size_t len)
{
    struct vm *vm = context;
    vm_require_room(vm, vm->scratch.len + len);
    buffer_append(&vm->scratch, (struct slice){bytes, len});
    return 0;
}

static void pack_number(msgpack_packer *packer, double number)
{
    if (number == (double)integer_of(number))
        msgpack_pack_int64(packer, integer_of(number));
    else if (isinf(number) || (fabs(number) <= FLT_MAX && number == (float)number))
        msgpack_pack_float(packer, (float)number);
    else
        msgpack_pack_double(packer, number);
}

/* Counts the pairs, and tells whether their keys are just 1 to that count. */
static bool is_sequence(lua_State *lua, size_t *count)
{
    bool has_only_indexes = true;
    double last_index = 0;
    for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1)) {
        double index = lua_type(lua, -2) == LUA_TNUMBER ? lua_tonumber(lua, -2) : 0;
        has_only_indexes &= index >= 1 && index <= INT32_MAX && index == (int)index;
        last_index = index > last_index ? index : last_index;
        ++*count;
    }
    return has_only_indexes && last_index == (double)*count;
}

static void pack_and_pop(lua_State *lua, msgpack_packer *packer, unsigned depth);

static void pack_table(lua_State *lua, msgpack_packer *packer, unsigned depth)
{
    luaL_checkstack(lua, 4, "too many values to pack");
    size_t count = 0;
    if (is_sequence(lua, &count)) {
        msgpack_pack_array(packer, count);
        for (int i = 1; i <= (int)count; i++) {
            lua_rawgeti(lua, -1, i);
            pack_and_pop(lua, packer, depth + 1);
        }
        return;
    }
    msgpack_pack_map(packer, count);
    for (lua_pushnil(lua); lua_next(lua, -2);) {
        lua_pushvalue(lua, -2);
        pack_and_pop(lua, packer, depth + 1);
        pack_and_pop(lua, packer, depth + 1);
    }
}

static void pack_and_pop(lua_State *lua, msgpack_packer *packer, unsigned depth)
{
    int type = lua_type(lua, -1);
    if (type == LUA_TSTRING) {
        struct slice text = stack_slice(lua, -1);
        msgpack_pack_str_with_body(packer, text.data, text.len);
    } else if (type == LUA_TNUMBER) {
        pack_number(packer, lua_tonumber(lua, -1));
    } else if (type == LUA_TBOOLEAN) {
        (lua_toboolean(lua, -1) ? msgpack_pack_true : msgpack_pack_false)(packer);
    } else if (type == LUA_TTABLE && depth < PACKED_DEPTH_MAX) {
        pack_table(lua, packer, depth);
    } else {
        msgpack_pack_nil(packer);
    }
    lua_pop(lua, 1);
}

static int cmsgpack_pack(lua_State *lua)
{
    int count = lua_gettop(lua);
    luaL_argcheck(lua, count > 0, 0, "MessagePack pack needs input.");
    struct vm *vm = vm_of(lua);
    msgpack_packer packer;
    msgpack_packer_init(&packer, vm, append_packed);
    vm->scratch.len = 0;
    for (int i = 1; i <= count; i++) {
        lua_pushvalue(lua, i);
        pack_and_pop(lua, &packer, 0);
    }
    stack_push_slice(lua, buffer_slice(&vm->scratch));
    return 1;
}

void cmsgpack_open(lua_State *lua)
{
    static const luaL_Reg functions[] = {
        {"pack", cmsgpack_pack},
        {"unpack", cmsgpack_unpack},
        {"unpack_one", cmsgpack_unpack_one},
        {"unpack_limit", cmsgpack_unpack_limit},
        {0},
    };
    lua_newtable(lua);
    /* Scripts test for features by these. */
    stack_set_text(lua, "_NAME", "cmsgpack");
    stack_set_text(lua, "_VERSION", "lua-cmsgpack 0.4.0");
    luaL_register(lua, NULL, functions);
}
