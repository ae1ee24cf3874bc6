#include "node/scripting/vm/source.h"

#include "node/scripting/vm/vm.h"

enum {
    /* The lexer counts lines and the signs of a long bracket in an int, and doubles the latter. */
    SOURCE_BYTES_MAX = 512 << 20
};

struct reader {
    struct slice next;
    struct slice last;
};

static const char *read_piece(lua_State *lua, void *context, size_t *len)
{
    (void)lua;
    struct reader *reader = context;
    struct slice piece = reader->next;
    *reader = (struct reader){.next = reader->last};
    *len = piece.len;
    return piece.data;
}

static void push_too_long(lua_State *lua)
{
    lua_pushfstring(lua, "source is longer than %d MB", SOURCE_BYTES_MAX >> 20);
}

bool source_compile(lua_State *lua, struct slice source, const char *chunk_name)
{
    if (source.len > SOURCE_BYTES_MAX) {
        push_too_long(lua);
        return false;
    }
    /* The parser does not keep its copy of the name from the collector. */
    lua_pushstring(lua, chunk_name);
    /* Lua knows bytecode by its first byte. */
    bool is_compiled = vm_parse(lua, read_piece, &(struct reader){SLICE(" "), source}, chunk_name);
    lua_remove(lua, -2);
    return is_compiled;
}

/* Returns nil and the error that is on top. */
static int fail(lua_State *lua)
{
    lua_pushnil(lua);
    lua_insert(lua, -2);
    return 2;
}

int source_loadstring(lua_State *lua)
{
    struct slice source = stack_check_slice(lua, 1);
    return source_compile(lua, source, luaL_optstring(lua, 2, source.data)) ? 1 : fail(lua);
}

/* Fills the table on top from the function at 1. Returns how many pieces, or pushes an error and
 * returns -1. */
static int gather_pieces(lua_State *lua)
{
    size_t len = 0;
    for (int count = 0;; count++) {
        lua_pushvalue(lua, 1);
        if (lua_pcall(lua, 0, 1, 0) != 0)
            return -1;
        struct slice piece = stack_slice(lua, -1);
        if (piece.data == NULL && !lua_isnil(lua, -1)) {
            luaL_where(lua, 1);
            lua_pushliteral(lua, "reader function must return a string");
            lua_concat(lua, 2);
            return -1;
        }
        if (piece.len == 0) {
            lua_pop(lua, 1);
            return count;
        }
        len += piece.len;
        if (len > SOURCE_BYTES_MAX) {
            push_too_long(lua);
            return -1;
        }
        lua_rawseti(lua, -2, count + 1);
    }
}

/* All is read first, so that no script runs while the parser does. */
int source_load(lua_State *lua)
{
    const char *chunk_name = luaL_optstring(lua, 2, "=(load)");
    luaL_checktype(lua, 1, LUA_TFUNCTION);
    lua_newtable(lua);
    int pieces = lua_gettop(lua);
    int count = gather_pieces(lua);
    if (count < 0)
        return fail(lua);
    luaL_Buffer source;
    luaL_buffinit(lua, &source);
    for (int i = 1; i <= count; i++) {
        lua_rawgeti(lua, pieces, i);
        luaL_addvalue(&source);
    }
    luaL_pushresult(&source);
    return source_compile(lua, stack_slice(lua, -1), chunk_name) ? 1 : fail(lua);
}
