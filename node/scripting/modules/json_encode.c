/* Writes the text that lua-cjson would. Its own encoder takes memory outside the script's limit,
 * counts it in an int that overflows, and ends the process when it gets none. */
#include "node/scripting/modules/json.h"
#include "proto/number.h"

#include <math.h>

struct encoder {
    struct vm *vm;
    lua_State *lua;
    const struct json_settings *settings;
    struct buffer *out;
};

static void refuse(const struct encoder *encoder, int index, const char *reason)
{
    luaL_error(encoder->lua, "Cannot serialise %s: %s", luaL_typename(encoder->lua, index), reason);
}

static void write_escaped(struct buffer *out, char byte)
{
    static const char named[] = "\"\\/\b\f\n\r\t";
    static const char names[] = "\"\\/bfnrt";
    const char *found = memchr(named, byte, sizeof named - 1);
    if (found != NULL)
        buffer_append(out, (struct slice){(char[]){'\\', names[found - named]}, 2});
    else
        buffer_printf(out, "\\u%04x", (unsigned)byte);
}

static void write_string(const struct encoder *encoder, int index)
{
    static const bool is_escaped[256] = {
        [0 ... ' ' - 1] = true, ['"'] = true, ['/'] = true, ['\\'] = true, [0x7f] = true};
    struct buffer *out = encoder->out;
    struct slice text = stack_slice(encoder->lua, index);
    buffer_append_byte(out, '"');
    for (;;) {
        /* Lua ends every string with a zero byte. */
        size_t plain = 0;
        while (!is_escaped[(unsigned char)text.data[plain]])
            plain++;
        vm_require_room(encoder->vm, out->len + plain);
        buffer_append(out, (struct slice){text.data, plain});
        if (plain == text.len)
            break;
        write_escaped(out, text.data[plain]);
        text = slice_after(text, plain + 1);
    }
    buffer_append_byte(out, '"');
}

static void write_number(const struct encoder *encoder, int index)
{
    const struct json_settings *settings = encoder->settings;
    double number = lua_tonumber(encoder->lua, index);
    if (!isfinite(number) && settings->invalid_numbers == JSON_INVALID_REFUSED)
        refuse(encoder, index, "must not be NaN or Inf");
    else if (!isfinite(number) && settings->invalid_numbers == JSON_INVALID_AS_NULL)
        buffer_append(encoder->out, SLICE("null"));
    else if (isnan(number))
        buffer_append(encoder->out, SLICE("nan"));
    else
        buffer_append(encoder->out, number_format_digits((char[NUMBER_TEXT_MAX]){0}, number,
                                                         settings->precision));
}

static bool is_marked_as_array(lua_State *lua)
{
    if (!luaL_getmetafield(lua, -1, JSON_ARRAY_MARK))
        return false;
    bool is_marked = lua_toboolean(lua, -1);
    lua_pop(lua, 1);
    return is_marked;
}

/* The last index of the table on top, or 0 if it is written as an object. */
static double array_length(const struct encoder *encoder)
{
    lua_State *lua = encoder->lua;
    const struct json_settings *settings = encoder->settings;
    double count = 0;
    double last = 0;
    for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1)) {
        double index = lua_type(lua, -2) == LUA_TNUMBER ? lua_tonumber(lua, -2) : 0;
        if (index < 1 || index > INT32_MAX || index != (int)index) {
            lua_pop(lua, 2);
            return 0;
        }
        last = index > last ? index : last;
        count++;
    }
    if (settings->sparse_ratio == 0 || last <= count * settings->sparse_ratio ||
        last <= settings->sparse_safe)
        return last;
    if (!settings->is_sparse_converted)
        refuse(encoder, -1, "excessively sparse array");
    return 0;
}

static void write_and_pop(const struct encoder *encoder, int depth);

static void write_array(const struct encoder *encoder, int length, int depth)
{
    buffer_append_byte(encoder->out, '[');
    for (int i = 0; i < length; i++) {
        if (i > 0)
            buffer_append_byte(encoder->out, ',');
        lua_rawgeti(encoder->lua, -1, i + 1);
        write_and_pop(encoder, depth);
    }
    buffer_append_byte(encoder->out, ']');
}

static void write_object(const struct encoder *encoder, int depth)
{
    lua_State *lua = encoder->lua;
    struct buffer *out = encoder->out;
    buffer_append_byte(out, '{');
    size_t start = out->len;
    for (lua_pushnil(lua); lua_next(lua, -2);) {
        if (out->len > start)
            buffer_append_byte(out, ',');
        int type = lua_type(lua, -2);
        if (type == LUA_TSTRING) {
            write_string(encoder, -2);
        } else if (type == LUA_TNUMBER) {
            buffer_append_byte(out, '"');
            write_number(encoder, -2);
            buffer_append_byte(out, '"');
        } else {
            refuse(encoder, -2, "table key must be a number or string");
        }
        buffer_append_byte(out, ':');
        write_and_pop(encoder, depth);
    }
    buffer_append_byte(out, '}');
}

static void write_table(const struct encoder *encoder, int depth)
{
    lua_State *lua = encoder->lua;
    if (depth > encoder->settings->depth_max || depth > NESTING_MAX || !lua_checkstack(lua, 3))
        luaL_error(lua, "Cannot serialise, excessive nesting (%d)", depth);
    bool is_marked = is_marked_as_array(lua);
    int length = is_marked ? (int)lua_objlen(lua, -1) : (int)array_length(encoder);
    if (is_marked || length > 0)
        write_array(encoder, length, depth);
    else
        write_object(encoder, depth);
}

static void write_and_pop(const struct encoder *encoder, int depth)
{
    lua_State *lua = encoder->lua;
    vm_require_room(encoder->vm, encoder->out->len);
    int type = lua_type(lua, -1);
    if (type == LUA_TSTRING)
        write_string(encoder, -1);
    else if (type == LUA_TNUMBER)
        write_number(encoder, -1);
    else if (type == LUA_TTABLE)
        write_table(encoder, depth + 1);
    else if (type == LUA_TBOOLEAN)
        buffer_append(encoder->out, lua_toboolean(lua, -1) ? SLICE("true") : SLICE("false"));
    else if (type == LUA_TNIL || type == LUA_TLIGHTUSERDATA)
        buffer_append(encoder->out, SLICE("null"));
    else
        refuse(encoder, -1, "type not supported");
    lua_pop(lua, 1);
}

void json_encode(lua_State *lua, const struct json_settings *settings)
{
    struct vm *vm = vm_of(lua);
    vm->scratch.len = 0;
    write_and_pop(&(struct encoder){vm, lua, settings, &vm->scratch}, 0);
    stack_push_slice(lua, buffer_slice(&vm->scratch));
}
