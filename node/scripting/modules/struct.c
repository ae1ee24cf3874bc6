/* struct.pack, struct.unpack and struct.size: values as the bytes of a C struct. */
#include "node/scripting/modules/modules.h"

#include <ctype.h>

enum {
    INTEGER_BYTES_MAX = 32,
    NATIVE_ALIGNMENT = 8,
};

struct format {
    lua_State *lua;
    const char *rest;
    bool is_big_endian;
    size_t alignment;
};

struct field {
    char letter;
    size_t size; /* 0 for a string whose length is not in the format */
    size_t padding;
};

static struct format start_format(lua_State *lua)
{
    return (struct format){lua, luaL_checkstring(lua, 1), __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__,
                           1};
}

static size_t read_size(struct format *format, size_t usual)
{
    if (!isdigit((unsigned char)*format->rest))
        return usual;
    size_t size = 0;
    while (isdigit((unsigned char)*format->rest)) {
        size = size * 10 + (size_t)(*format->rest++ - '0');
        if (size > INT32_MAX)
            luaL_error(format->lua, "integral size overflow");
    }
    return size;
}

static size_t read_field_size(struct format *format, char letter)
{
    static const char fixed_letters[] = "sxbBhHfdlLT";
    static const size_t fixed_sizes[] = {0, 1, 1, 1, 2, 2, 4, 8, 8, 8, 8};
    lua_State *lua = format->lua;
    const char *fixed = strchr(fixed_letters, letter);
    if (fixed != NULL)
        return fixed_sizes[fixed - fixed_letters];
    if (letter == 'c')
        return read_size(format, 1);
    if (letter != 'i' && letter != 'I')
        luaL_argerror(lua, 1, lua_pushfstring(lua, "invalid format option '%c'", letter));
    size_t size = read_size(format, sizeof(int));
    if (size > INTEGER_BYTES_MAX)
        luaL_error(lua, "integral size %d is larger than limit of %d", (int)size,
                   INTEGER_BYTES_MAX);
    return size;
}

/* Reads up to the next field, which would start at offset. False at the end of the format. */
static bool next_field(struct format *format, size_t offset, struct field *field)
{
    for (char letter; (letter = *format->rest++) != '\0';) {
        if (letter == '<' || letter == '>') {
            format->is_big_endian = letter == '>';
        } else if (letter == '!') {
            format->alignment = read_size(format, NATIVE_ALIGNMENT);
            if (__builtin_popcountl(format->alignment) != 1)
                luaL_error(format->lua, "alignment %d is not a power of 2", (int)format->alignment);
        } else if (letter != ' ') {
            *field = (struct field){letter, read_field_size(format, letter), 0};
            size_t unit = field->size < format->alignment ? field->size : format->alignment;
            if (unit > 0 && letter != 'c')
                field->padding = (unit - (offset & (unit - 1))) & (unit - 1);
            return true;
        }
    }
    return false;
}

static bool is_text(struct field field)
{
    return field.letter == 's' || field.letter == 'c';
}

union single_bits {
    float number;
    uint32_t bits;
};

union double_bits {
    double number;
    uint64_t bits;
};

static uint64_t bits_of(double number, char letter)
{
    if (letter == 'f')
        return (union single_bits){.number = (float)number}.bits;
    if (letter == 'd')
        return (union double_bits){.number = number}.bits;
    return unsigned_of(number);
}

static double number_of(uint64_t bits, struct field field)
{
    if (field.letter == 'f')
        return (union single_bits){.bits = (uint32_t)bits}.number;
    if (field.letter == 'd')
        return (union double_bits){.bits = bits}.number;
    if (isupper(field.letter))
        return (double)bits;
    if (field.size > 0 && field.size < sizeof bits && bits >> (field.size * 8 - 1) != 0)
        bits |= UINT64_MAX << field.size * 8;
    return (double)(int64_t)bits;
}

/* Where the byte of this significance lies in a field. */
static size_t place_of(const struct format *format, struct field field, size_t significance)
{
    return format->is_big_endian ? field.size - 1 - significance : significance;
}

static char *append_zeroes(struct buffer *out, size_t count)
{
    return memset(buffer_extend(out, count), 0, count);
}

static int struct_pack(lua_State *lua)
{
    struct vm *vm = vm_of(lua);
    struct buffer *out = &vm->scratch;
    struct format format = start_format(lua);
    /* As in Redis, errors call a missing argument nil, and give a short one the next number. */
    lua_pushnil(lua);
    out->len = 0;
    int argument = 2;
    for (struct field field; next_field(&format, out->len, &field);) {
        append_zeroes(out, field.padding);
        if (field.letter == 'x') {
            append_zeroes(out, 1);
        } else if (is_text(field)) {
            struct slice text = stack_check_slice(lua, argument);
            luaL_argcheck(lua, text.len >= field.size, argument + 1, "string too short");
            text.len = field.size > 0 ? field.size : text.len;
            vm_require_room(vm, out->len + text.len);
            buffer_append(out, text);
            append_zeroes(out, field.letter == 's');
        } else {
            uint64_t bits = bits_of(luaL_checknumber(lua, argument), field.letter);
            char *bytes = append_zeroes(out, field.size);
            for (size_t i = 0; i < field.size; i++, bits >>= 8)
                bytes[place_of(&format, field, i)] = (char)bits;
        }
        argument += field.letter != 'x';
    }
    stack_push_slice(lua, buffer_slice(out));
    return 1;
}

/* Returns how many bytes of the data it took. */
static size_t push_text(lua_State *lua, struct field field, struct slice data, int first_result)
{
    size_t len = field.size;
    if (field.letter == 's') {
        len = strnlen(data.data, data.len);
        if (len == data.len)
            luaL_error(lua, "unfinished string in data");
    } else if (len == 0) {
        if (lua_gettop(lua) < first_result || !lua_isnumber(lua, -1))
            luaL_error(lua, "format 'c0' needs a previous size");
        double size = lua_tonumber(lua, -1);
        luaL_argcheck(lua, size >= 0 && size <= (double)data.len, 2, "data string too short");
        len = (size_t)size;
        lua_pop(lua, 1);
    }
    lua_pushlstring(lua, data.data, len);
    return len + (field.letter == 's');
}

static int struct_unpack(lua_State *lua)
{
    struct format format = start_format(lua);
    struct slice data = stack_check_slice(lua, 2);
    lua_Integer position = luaL_optinteger(lua, 3, 1);
    luaL_argcheck(lua, position != 0, 3, "offset must be 1 or greater");
    luaL_argcheck(lua, position > 0, 2, "data string too short");
    size_t offset = (size_t)position - 1;
    int first_result = lua_gettop(lua) + 1;
    for (struct field field; next_field(&format, offset, &field); offset += field.size) {
        offset += field.padding;
        luaL_argcheck(lua, offset + field.size <= data.len, 2, "data string too short");
        luaL_checkstack(lua, 2, "too many results");
        if (is_text(field)) {
            field.size = push_text(lua, field, slice_after(data, offset), first_result);
        } else if (field.letter != 'x') {
            uint64_t bits = 0;
            for (size_t i = field.size; i-- > 0;)
                bits = bits << 8 | (uint8_t)data.data[offset + place_of(&format, field, i)];
            lua_pushnumber(lua, number_of(bits, field));
        }
    }
    lua_pushnumber(lua, (double)offset + 1);
    return lua_gettop(lua) - first_result + 1;
}

static int struct_size(lua_State *lua)
{
    struct format format = start_format(lua);
    size_t size = 0;
    for (struct field field; next_field(&format, size, &field);) {
        luaL_argcheck(lua, field.letter != 's', 1, "option 's' has no fixed size");
        luaL_argcheck(lua, field.letter != 'c' || field.size > 0, 1,
                      "option 'c0' has no fixed size");
        size += field.padding + field.size;
    }
    lua_pushnumber(lua, (double)size);
    return 1;
}

void struct_open(lua_State *lua)
{
    static const luaL_Reg functions[] = {
        {"pack", struct_pack},
        {"unpack", struct_unpack},
        {"size", struct_size},
        {0},
    };
    lua_newtable(lua);
    luaL_register(lua, NULL, functions);
}
