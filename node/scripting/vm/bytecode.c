#include "node/scripting/vm/bytecode.h"

enum {
    HEADER_BYTES = 12,
    /* A function's first and last line, and four counts of a byte each. */
    SIGNATURE_BYTES = 2 * sizeof(int) + 4,
    OPCODE_MASK = 0x3f,
    OPCODE_SET_GLOBAL = 7,
};

/* These read from *at, and move it on. */

static uint32_t read_word(const char **at)
{
    uint32_t word;
    memcpy(&word, *at, sizeof word);
    *at += sizeof word;
    return word;
}

static void skip_string(const char **at)
{
    size_t len;
    memcpy(&len, *at, sizeof len);
    *at += sizeof len + len;
}

static void skip_constants(const char **at)
{
    for (uint32_t count = read_word(at); count > 0; count--) {
        char type = *(*at)++;
        if (type == LUA_TSTRING)
            skip_string(at);
        else
            *at += type == LUA_TNUMBER ? sizeof(lua_Number) : type == LUA_TBOOLEAN;
    }
}

static void skip_lines_and_names(const char **at)
{
    uint32_t line_count = read_word(at);
    *at += line_count * sizeof(int);
    for (uint32_t locals = read_word(at); locals > 0; locals--) {
        skip_string(at);
        *at += 2 * sizeof(int);
    }
    for (uint32_t upvalues = read_word(at); upvalues > 0; upvalues--)
        skip_string(at);
}

static bool function_may_set_global(const char **at)
{
    skip_string(at);
    *at += SIGNATURE_BYTES;
    for (uint32_t instructions = read_word(at); instructions > 0; instructions--) {
        if ((read_word(at) & OPCODE_MASK) == OPCODE_SET_GLOBAL)
            return true;
    }
    skip_constants(at);
    for (uint32_t functions = read_word(at); functions > 0; functions--) {
        if (function_may_set_global(at))
            return true;
    }
    skip_lines_and_names(at);
    return false;
}

static int append_dumped(lua_State *lua, const void *bytes, size_t len, void *context)
{
    (void)lua;
    struct vm *vm = context;
    if (!vm_has_room(vm, vm->scratch.len + len))
        return 1;
    buffer_append(&vm->scratch, (struct slice){bytes, len});
    return 0;
}

bool bytecode_may_set_global(lua_State *lua)
{
    struct vm *vm = vm_of(lua);
    vm->scratch.len = 0;
    if (lua_dump(lua, append_dumped, vm) != 0)
        return true;
    const char *at = vm->scratch.data + HEADER_BYTES;
    return function_may_set_global(&at);
}
