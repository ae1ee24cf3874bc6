/* string.format and string.sub as in Lua 5.1. LuaJIT's round a tie away from zero, take any value
 * for %s, and misread a position that does not fit 32 bits. */
#include "node/scripting/modules.h"
#include "proto/number.h"

#include <ctype.h>

enum {
    FLAGS_MAX = 5,
    DIGITS_MAX = 2,
    CONVERSION_BYTES = sizeof "%-+ #099.99lld",
};

static const char *skip_digits(lua_State *lua, const char *at)
{
    for (int count = 0; isdigit((unsigned char)*at); at++) {
        if (++count > DIGITS_MAX)
            luaL_error(lua, "invalid format (width or precision too long)");
    }
    return at;
}

/* The flags, width and precision that follow a percent sign. */
static struct slice read_options(lua_State *lua, const char *start)
{
    if (isalpha((unsigned char)*start))
        return (struct slice){start, 0};
    size_t flag_count = strspn(start, "-+ #0");
    if (flag_count > FLAGS_MAX)
        luaL_error(lua, "invalid format (repeated flags)");
    const char *end = skip_digits(lua, start + flag_count);
    if (*end == '.')
        end = skip_digits(lua, end + 1);
    return (struct slice){start, (size_t)(end - start)};
}

/* For printf. */
static const char *conversion(char room[CONVERSION_BYTES], struct slice options, char letter)
{
    room[0] = '%';
    char *end = slice_copy_to(room + 1, options);
    if (strchr("diouxX", letter) != NULL)
        end = slice_copy_to(end, SLICE("ll"));
    end[0] = letter;
    end[1] = '\0';
    return room;
}

static void append_quoted(struct buffer *out, struct slice text)
{
    buffer_append_byte(out, '"');
    for (size_t i = 0; i < text.len; i++) {
        char byte = text.data[i];
        if (byte == '\0' || byte == '\r') {
            buffer_append(out, byte == '\0' ? SLICE("\\000") : SLICE("\\r"));
            continue;
        }
        if (byte == '"' || byte == '\\' || byte == '\n')
            buffer_append_byte(out, '\\');
        buffer_append_byte(out, byte);
    }
    buffer_append_byte(out, '"');
}

static void append_text(lua_State *lua, int argument, struct slice options, char letter)
{
    struct vm *vm = vm_of(lua);
    struct slice text = stack_check_slice(lua, argument);
    char room[CONVERSION_BYTES];
    vm_require_room(vm, vm->scratch.len + text.len);
    if (letter == 'q')
        append_quoted(&vm->scratch, text);
    else if (options.len == 0)
        buffer_append(&vm->scratch, text);
    else
        buffer_printf(&vm->scratch, conversion(room, options, letter), text.data);
}

static void append_number(struct buffer *out, double number, struct slice options, char letter)
{
    char room[NUMBER_TEXT_MAX];
    long long integer = integer_of(number);
    if (letter == 'd' && options.len == 0)
        buffer_append(out, number_format_integer(room, integer));
    else if (letter == 'd' || letter == 'i')
        buffer_printf(out, conversion(room, options, letter), integer);
    else if (letter == 'c')
        buffer_printf(out, conversion(room, options, letter), (int)(unsigned char)integer);
    else if (strchr("ouxX", letter) != NULL)
        buffer_printf(out, conversion(room, options, letter),
                      (unsigned long long)unsigned_of(number));
    else
        buffer_printf(out, conversion(room, options, letter), number);
}

static int string_format(lua_State *lua)
{
    struct buffer *out = &vm_of(lua)->scratch;
    struct slice format = stack_check_slice(lua, 1);
    int argument = 1;
    out->len = 0;
    for (const char *at = format.data; at < format.data + format.len; at++) {
        if (*at != '%' || *++at == '%') {
            buffer_append_byte(out, *at);
            continue;
        }
        argument++;
        luaL_argcheck(lua, argument <= lua_gettop(lua), argument, "no value");
        struct slice options = read_options(lua, at);
        at += options.len;
        if (*at == 's' || *at == 'q')
            append_text(lua, argument, options, *at);
        else if (*at != '\0' && strchr("dicouxXeEfgG", *at) != NULL)
            append_number(out, luaL_checknumber(lua, argument), options, *at);
        else
            luaL_error(lua, "invalid option '%%%c' to 'format'", *at);
    }
    stack_push_slice(lua, buffer_slice(out));
    return 1;
}

static int64_t position_in(struct slice text, double number)
{
    int64_t position = integer_of(number);
    return position >= 0 ? position : position + (int64_t)text.len + 1;
}

static int string_sub(lua_State *lua)
{
    struct slice text = stack_check_slice(lua, 1);
    int64_t first = position_in(text, luaL_checknumber(lua, 2));
    int64_t last = position_in(text, luaL_optnumber(lua, 3, -1));
    first = first > 1 ? first : 1;
    last = last < (int64_t)text.len ? last : (int64_t)text.len;
    if (first > last)
        lua_pushliteral(lua, "");
    else
        lua_pushlstring(lua, text.data + first - 1, (size_t)(last - first + 1));
    return 1;
}

void string_library_amend(lua_State *lua)
{
    static const luaL_Reg functions[] = {{"format", string_format}, {"sub", string_sub}, {0}};
    lua_getglobal(lua, "string");
    luaL_setfuncs(lua, functions, 0);
    lua_pop(lua, 1);
}
