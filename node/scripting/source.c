/* LuaJIT reads three things differently from Lua 5.1, so the source is adapted first. Lines keep
 * their numbers.
 * - An unknown escape such as "\." is an error, not the character itself.
 * - 1LL and 1i are numbers of the FFI.
 * - `return f()` drops the caller's frame even for a C function, so its error would have no line.
 *   Calls that are known to give one value are put in parentheses. */
#include "node/scripting/source.h"

#include <ctype.h>

static inline bool starts_with(struct slice text, struct slice prefix)
{
    return text.len >= prefix.len && text.data[0] == prefix.data[0] &&
           memcmp(text.data, prefix.data, prefix.len) == 0;
}

static size_t skip_spaces(struct slice text, size_t at)
{
    while (at < text.len && isspace((unsigned char)text.data[at]))
        at++;
    return at;
}

/* The length of the [==[ ... ]==] that starts the text, or 0 if none does. */
static size_t long_bracket_len(struct slice text)
{
    size_t at = 1;
    while (at < text.len && text.data[at] == '=')
        at++;
    if (at >= text.len || text.data[0] != '[' || text.data[at] != '[')
        return 0;
    size_t closing_len = at;
    for (size_t matched = 0; ++at < text.len;) {
        if (text.data[at] == ']' && matched == closing_len)
            return at + 1;
        matched = text.data[at] == ']' ? 1 : text.data[at] == '=' && matched > 0 ? matched + 1 : 0;
    }
    return text.len;
}

static size_t comment_len(struct slice text)
{
    size_t len = 2 + long_bracket_len(slice_after(text, 2));
    if (len > 2)
        return len;
    while (len < text.len && text.data[len] != '\n' && text.data[len] != '\r')
        len++;
    return len;
}

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static bool is_in_name(char byte)
{
    return (uint8_t)((byte | 0x20) - 'a') < 26 || is_digit(byte) || byte == '_' ||
           (uint8_t)byte >= 0x80;
}

/* Of a name or a number. */
static size_t word_len(struct slice text)
{
    bool is_number = is_digit(text.data[0]);
    size_t len = 0;
    while (len < text.len && (is_in_name(text.data[len]) || (is_number && text.data[len] == '.')))
        len++;
    return len;
}

static size_t token_len(struct slice text)
{
    size_t len = starts_with(text, SLICE("--")) ? comment_len(text)
                 : text.data[0] == '['          ? long_bracket_len(text)
                                                : word_len(text);
    return len > 0 ? len : 1;
}

/* Copies the source in stretches, between the places where it changes. */
struct copier {
    const char *uncopied;
    struct buffer *out;
};

static void copy_up_to(struct copier *copier, const char *end)
{
    buffer_append(copier->out, (struct slice){copier->uncopied, (size_t)(end - copier->uncopied)});
    copier->uncopied = end;
}

static void insert(struct copier *copier, const char *at, char byte)
{
    copy_up_to(copier, at);
    buffer_append_byte(copier->out, byte);
}

/* Returns the length of the quoted string that starts the text. */
static size_t drop_unknown_escapes(struct copier *copier, struct slice text)
{
    for (size_t at = 1; at < text.len; at++) {
        if (text.data[at] == text.data[0])
            return at + 1;
        if (text.data[at] != '\\' || ++at == text.len)
            continue;
        if (text.data[at] == '\0' || strchr("abfnrtv\\\"'\r\n0123456789", text.data[at]) == NULL) {
            copy_up_to(copier, text.data + at - 1);
            copier->uncopied++;
        }
    }
    return text.len;
}

static bool starts_call_with_one_result(struct slice text)
{
    const struct slice callees[] = {
        SLICE("redis.call"),          SLICE("server.call"),  SLICE("redis.sha1hex"),
        SLICE("redis.acl_check_cmd"), SLICE("cjson.encode"), SLICE("cjson.decode"),
        SLICE("cmsgpack.pack"),       SLICE("struct.pack"),  SLICE("string.format"),
        SLICE("table.concat"),
    };
    text = slice_after(text, skip_spaces(text, 0));
    for (size_t i = 0; i < COUNT_OF(callees); i++) {
        if (starts_with(text, callees[i]) &&
            starts_with(slice_after(text, skip_spaces(text, callees[i].len)), SLICE("(")))
            return true;
    }
    return false;
}

/* Returns a malformed number, or an empty slice. */
static struct slice adapt(struct slice rest, struct buffer *out)
{
    struct copier copier = {rest.data, out};
    bool is_enclosing = false;
    size_t depth = 0;
    while (rest.len > 0) {
        char first = rest.data[0];
        if (first == '"' || first == '\'') {
            rest = slice_after(rest, drop_unknown_escapes(&copier, rest));
            continue;
        }
        struct slice token = {rest.data, token_len(rest)};
        rest = slice_after(rest, token.len);
        if (is_digit(first) && strchr("iIlLuU", token.data[token.len - 1]) != NULL)
            return token;
        if (!is_enclosing) {
            is_enclosing = slice_equal(token, SLICE("return")) && starts_call_with_one_result(rest);
            if (is_enclosing)
                insert(&copier, rest.data, '(');
        } else if (first == '(') {
            depth++;
        } else if (first == ')' && --depth == 0) {
            insert(&copier, rest.data, ')');
            is_enclosing = false;
        }
    }
    copy_up_to(&copier, rest.data);
    return rest;
}

bool source_compile(lua_State *lua, struct slice source, const char *chunk_name)
{
    struct vm *vm = vm_of(lua);
    vm_require_room(vm, source.len);
    /* The space keeps LuaJIT from skipping a first line that starts with #. */
    vm->scratch.len = 0;
    buffer_append_byte(&vm->scratch, ' ');
    struct slice malformed = adapt(source, &vm->scratch);
    if (malformed.len > 0) {
        vm->scratch.len = 0;
        buffer_printf(&vm->scratch, "malformed number near '%.*s'", SLICE_FORMAT(malformed));
        stack_push_slice(lua, buffer_slice(&vm->scratch));
        return false;
    }
    return luaL_loadbufferx(lua, vm->scratch.data, vm->scratch.len, chunk_name, "t") == 0;
}
