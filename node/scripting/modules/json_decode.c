/* lua-cjson's decoder, kept within the script's limits. */
#include "node/scripting/modules/json.h"

enum {
    /* The library counts in an int. */
    TEXT_BYTES_MAX = 1 << 30,
    /* The most that Lua takes for what one character of JSON starts. */
    DECODED_BYTES_PER_MARK = 128,
};

/* The place of the first character from `at` on that is outside strings and starts or separates
 * values, or the end. */
static size_t next_mark(struct slice text, size_t at)
{
    for (bool is_quoted = false; at < text.len; at++) {
        char byte = text.data[at];
        at += is_quoted && byte == '\\';
        is_quoted ^= byte == '"';
        if (!is_quoted && (byte == '[' || byte == '{' || byte == ',' || byte == ':'))
            return at;
    }
    return text.len;
}

static size_t decoded_bytes_at_most(struct slice text)
{
    size_t marks = 0;
    for (size_t at = next_mark(text, 0); at < text.len; at = next_mark(text, at + 1))
        marks++;
    return text.len + marks * DECODED_BYTES_PER_MARK;
}

/* The library would leak its buffer if it were left by a jump, so the room is checked first. */
static void push_decoded(lua_State *lua, int index)
{
    struct vm *vm = vm_of(lua);
    struct slice text = stack_check_slice(lua, index);
    if (text.len > TEXT_BYTES_MAX)
        luaL_error(lua, "JSON text is longer than %d MB", TEXT_BYTES_MAX >> 20);
    if (!vm_has_room(vm, text.len * DECODED_BYTES_PER_MARK))
        vm_require_room(vm, decoded_bytes_at_most(text));
    lua_pushvalue(lua, UPVALUE_ORIGINAL);
    lua_pushvalue(lua, index);
    vm->may_pass_limit = true;
    int status = lua_pcall(lua, 1, 1, 0);
    vm->may_pass_limit = false;
    if (status != 0)
        luaL_error(lua, "%s", lua_tostring(lua, -1));
}

/* Pushes the valid JSON text with an element in each empty array. */
static void push_without_empty_arrays(lua_State *lua, struct slice text)
{
    struct buffer *out = &vm_of(lua)->scratch;
    out->len = 0;
    for (size_t at; (at = next_mark(text, 0)) < text.len;) {
        buffer_append(out, (struct slice){text.data, at + 1});
        bool starts_array = text.data[at] == '[';
        text = slice_after(text, at + 1);
        if (starts_array && text.data[strspn(text.data, " \t\r\n")] == ']')
            buffer_append_byte(out, '0');
    }
    buffer_append(out, text);
    stack_push_slice(lua, buffer_slice(out));
}

/* Pops a value and, above it, its twin in which every array has a first element. */
static void mark_arrays(lua_State *lua, int metatable)
{
    if (lua_istable(lua, -2)) {
        luaL_checkstack(lua, 4, "too many nested data structures");
        lua_rawgeti(lua, -1, 1);
        if (!lua_isnil(lua, -1)) {
            lua_pushvalue(lua, metatable);
            lua_setmetatable(lua, -4);
        }
        lua_pop(lua, 1);
        for (lua_pushnil(lua); lua_next(lua, -3);) {
            lua_pushvalue(lua, -2);
            lua_rawget(lua, -4);
            mark_arrays(lua, metatable);
        }
    }
    lua_pop(lua, 2);
}

void json_decode(lua_State *lua, const struct json_settings *settings)
{
    enum {
        TEXT = 1,
        VALUE,
        TWIN_TEXT,
        METATABLE
    };
    push_decoded(lua, TEXT);
    /* The library decodes [] and {} alike. */
    if (settings->marks_arrays) {
        push_without_empty_arrays(lua, stack_slice(lua, TEXT));
        lua_pushboolean(lua, true);
        stack_wrap(lua, JSON_ARRAY_MARK);
        lua_pushvalue(lua, VALUE);
        push_decoded(lua, TWIN_TEXT);
        mark_arrays(lua, METATABLE);
        lua_settop(lua, VALUE);
    }
    lua_replace(lua, TEXT);
}
