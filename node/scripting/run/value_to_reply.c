#include "node/scripting/run/values.h"

struct writer {
    struct vm *vm;
    lua_State *lua;
    struct reply *reply;
    size_t start;
    unsigned depth;
    bool is_too_deep;
};

/* These write the value on top of the stack, and leave it there. */

static void write_value(struct writer *writer);

static void write_and_pop(struct writer *writer)
{
    /* A small value can give a huge reply by holding one table many times. */
    vm_require_room(writer->vm, writer->reply->bytes.len - writer->start);
    write_value(writer);
    lua_pop(writer->lua, 1);
}

static void write_array(struct writer *writer)
{
    lua_State *lua = writer->lua;
    struct buffer *bytes = &writer->reply->bytes;
    size_t mark = bytes->len;
    size_t expected = lua_objlen(lua, -1);
    reply_array(writer->reply, expected);
    size_t header_len = bytes->len - mark;
    int count = 0;
    while (lua_rawgeti(lua, -1, count + 1), !lua_isnil(lua, -1) && !writer->is_too_deep) {
        write_and_pop(writer);
        count++;
    }
    lua_pop(lua, 1);
    /* The array ends at its first nil, which the length operator may have passed. */
    if ((size_t)count != expected) {
        bytes->len -= header_len;
        memmove(bytes->data + mark, bytes->data + mark + header_len, bytes->len - mark);
        reply_aggregate_at(writer->reply, mark, AGGREGATE_ARRAY, (size_t)count);
    }
}

static void write_pairs(struct writer *writer, enum aggregate kind)
{
    lua_State *lua = writer->lua;
    size_t count = 0;
    for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1))
        count++;
    reply_aggregate(writer->reply, kind, count);
    for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1)) {
        if (writer->is_too_deep) {
            lua_pop(lua, 2);
            return;
        }
        lua_pushvalue(lua, -2);
        write_and_pop(writer);
        if (kind == AGGREGATE_MAP)
            write_value(writer);
    }
}

static void write_big_number(struct reply *reply, struct slice digits)
{
    size_t mark = reply->bytes.len;
    if (reply->resp3) {
        reply_status(reply, digits.data);
        reply->bytes.data[mark] = '(';
    } else {
        reply_bulk(reply, digits);
        char *end = reply->bytes.data + reply->bytes.len - strlen("\r\n");
        for (char *at = end - digits.len; !reply->is_cut && at < end; at++)
            *at = *at == '\r' || *at == '\n' ? ' ' : *at;
    }
}

static bool write_verbatim(struct writer *writer)
{
    lua_State *lua = writer->lua;
    struct reply *reply = writer->reply;
    lua_pushliteral(lua, "format");
    lua_rawget(lua, -2);
    lua_pushliteral(lua, "string");
    lua_rawget(lua, -3);
    bool is_valid = lua_type(lua, -1) == LUA_TSTRING && lua_type(lua, -2) == LUA_TSTRING;
    if (is_valid) {
        struct slice format = stack_slice(lua, -2);
        struct slice text = stack_slice(lua, -1);
        reply_verbatim(reply, text);
        for (size_t i = 0; reply->resp3 && i < 3; i++)
            reply->bytes.data[reply->bytes.len - text.len - strlen("txt:\r\n") + i] =
                i < format.len ? format.data[i] : ' ';
    }
    lua_pop(lua, 2);
    return is_valid;
}

/* False unless the field has the type that gives it a meaning. */
static bool write_field(struct writer *writer, enum vm_slot name)
{
    lua_State *lua = writer->lua;
    int type = lua_type(lua, -1);
    if (type == LUA_TNIL)
        return false;
    if (name == SLOT_ERR && type == LUA_TSTRING)
        reply_error(writer->reply, lua_tostring(lua, -1));
    else if (name == SLOT_OK && type == LUA_TSTRING)
        reply_status(writer->reply, lua_tostring(lua, -1));
    else if (name == SLOT_DOUBLE && type == LUA_TNUMBER)
        reply_double(writer->reply, lua_tonumber(lua, -1));
    else if (name == SLOT_BIG_NUMBER && type == LUA_TSTRING)
        write_big_number(writer->reply, stack_slice(lua, -1));
    else if ((name == SLOT_MAP || name == SLOT_SET) && type == LUA_TTABLE)
        write_pairs(writer, name == SLOT_MAP ? AGGREGATE_MAP : AGGREGATE_SET);
    else
        return name == SLOT_VERBATIM_STRING && type == LUA_TTABLE && write_verbatim(writer);
    return true;
}

static void write_table(struct writer *writer)
{
    lua_State *lua = writer->lua;
    if (writer->depth == NESTING_MAX || !lua_checkstack(lua, 6)) {
        writer->is_too_deep = true;
        return;
    }
    writer->depth++;
    bool is_written = false;
    for (enum vm_slot name = SLOT_ERR; name <= SLOT_SET && !is_written; name++) {
        lua_pushvalue(lua, (int)name);
        lua_rawget(lua, -2);
        is_written = write_field(writer, name);
        lua_pop(lua, 1);
    }
    if (!is_written)
        write_array(writer);
    writer->depth--;
}

static void write_value(struct writer *writer)
{
    lua_State *lua = writer->lua;
    struct reply *reply = writer->reply;
    switch (lua_type(lua, -1)) {
    case LUA_TSTRING:
        reply_bulk(reply, stack_slice(lua, -1));
        break;
    case LUA_TNUMBER:
        reply_integer(reply, integer_of(lua_tonumber(lua, -1)));
        break;
    case LUA_TTABLE:
        write_table(writer);
        break;
    case LUA_TBOOLEAN:
        if (writer->vm->command_reply.resp3)
            reply_bool(reply, lua_toboolean(lua, -1));
        else if (lua_toboolean(lua, -1))
            reply_integer(reply, 1);
        else
            reply_null(reply);
        break;
    default:
        reply_null(reply);
    }
}

void value_to_reply(struct vm *vm, struct reply *reply)
{
    struct writer writer = {vm, vm->lua, reply, .start = reply->bytes.len};
    write_value(&writer);
    if (writer.is_too_deep) {
        reply->bytes.len = writer.start;
        reply_errorf(reply, "ERR reached lua stack limit: a reply nests at most %d tables",
                     NESTING_MAX);
    }
}
