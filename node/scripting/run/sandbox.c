#include "node/scripting/run/sandbox.h"

#include "node/scripting/modules/builtins.h"
#include "node/scripting/modules/modules.h"
#include "node/scripting/modules/view.h"
#include "node/scripting/run/api.h"
#include "node/scripting/vm/bytecode.h"
#include "node/scripting/vm/source.h"

static int refuse_unknown_name(lua_State *lua)
{
    if (!lua_isstring(lua, 2))
        return luaL_error(lua, "Second argument to luaProtectedTableError must be a string or "
                               "number");
    return luaL_error(lua, "Script attempted to access nonexistent global variable '%s'",
                      lua_tostring(lua, 2));
}

/* Makes it an error to read what the table on top lacks. */
static void make_strict(lua_State *lua)
{
    lua_pushcfunction(lua, refuse_unknown_name);
    stack_wrap(lua, "__index");
    lua_setmetatable(lua, -2);
}

/* Pops a view of the API into the table below it, under Redis's name and Valkey's. */
static void set_api(lua_State *lua)
{
    view_make(lua);
    lua_pushvalue(lua, -1);
    lua_setfield(lua, -3, "redis");
    lua_setfield(lua, -2, "server");
}

static void push_running_globals(lua_State *lua)
{
    static const char *const builtins[] = {
        "_VERSION", "assert",       "bit",    "collectgarbage", "coroutine", "error",
        "gcinfo",   "getmetatable", "ipairs", "load",           "math",      "loadstring",
        "next",     "os",           "pairs",  "pcall",          "rawequal",  "rawget",
        "rawset",   "setmetatable", "select", "string",         "table",     "tonumber",
        "tostring", "type",         "unpack", "xpcall",
    };
    static const struct {
        const char *name;
        void (*open)(lua_State *lua);
    } modules[] = {{"cjson", json_open}, {"cmsgpack", cmsgpack_open}, {"struct", struct_open}};
    lua_newtable(lua);
    api_open(lua);
    set_api(lua);
    for (size_t i = 0; i < COUNT_OF(builtins); i++) {
        lua_getglobal(lua, builtins[i]);
        if (lua_istable(lua, -1))
            view_make(lua);
        lua_setfield(lua, -2, builtins[i]);
    }
    for (size_t i = 0; i < COUNT_OF(modules); i++) {
        modules[i].open(lua);
        view_make(lua);
        lua_setfield(lua, -2, modules[i].name);
    }
}

/* Pops a value, which getmetatable then shows as the __index of the value below it. */
static void disguise_metatable(lua_State *lua)
{
    stack_wrap(lua, "__index");
    view_make(lua);
    lua_getmetatable(lua, -2);
    lua_insert(lua, -2);
    lua_setfield(lua, -2, "__metatable");
    lua_pop(lua, 1);
}

/* Lua's real globals go out of reach. */
static void replace_environment(lua_State *lua)
{
    lua_pushliteral(lua, "");
    lua_getfield(lua, SLOT_RUNNING_GLOBALS, "string");
    disguise_metatable(lua);
    lua_pop(lua, 1);

    lua_pushvalue(lua, SLOT_GLOBALS);
    view_make(lua);
    lua_pushcfunction(lua, refuse_unknown_name);
    disguise_metatable(lua);
    lua_pushvalue(lua, -1);
    lua_setfield(lua, SLOT_RUNNING_GLOBALS, "_G");
    lua_replace(lua, LUA_GLOBALSINDEX);
}

void sandbox_furnish(lua_State *lua)
{
    static const char *const names[] = {
        [SLOT_KEYS] = "KEYS",
        [SLOT_ARGV] = "ARGV",
        [SLOT_ERR] = "err",
        [SLOT_DOUBLE] = "double",
        [SLOT_BIG_NUMBER] = "big_number",
        [SLOT_VERBATIM_STRING] = "verbatim_string",
        [SLOT_OK] = "ok",
        [SLOT_MAP] = "map",
        [SLOT_SET] = "set",
    };
    builtins_open(lua);
    view_guard_raw_access(lua);
    lua_pushcfunction(lua, vm_note_error_place);
    lua_newtable(lua);
    make_strict(lua);
    push_running_globals(lua);
    lua_newtable(lua);
    replace_environment(lua);
    sandbox_show(lua, SLOT_RUNNING_GLOBALS);
    for (int slot = SLOT_KEYS; slot <= SLOT_LAST; slot++)
        lua_pushstring(lua, names[slot]);
}

void sandbox_allow_loading(lua_State *lua, lua_CFunction register_function)
{
    lua_pushvalue(lua, SLOT_LOADING_GLOBALS);
    api_open_for_loading(lua, register_function);
    make_strict(lua);
    set_api(lua);
    lua_pop(lua, 1);
}

bool sandbox_compile(lua_State *lua, struct slice source, const char *chunk_name)
{
    if (!source_compile(lua, source, chunk_name))
        return false;
    /* Code that only reads globals needs no view of them, which would double the cost of each. */
    if (!bytecode_may_set_global(lua)) {
        lua_pushvalue(lua, SLOT_GLOBALS);
        lua_setfenv(lua, -2);
    }
    return true;
}

void sandbox_show(lua_State *lua, enum vm_slot globals)
{
    for (lua_pushnil(lua); lua_next(lua, SLOT_GLOBALS); lua_rawset(lua, SLOT_GLOBALS)) {
        lua_pop(lua, 1);
        lua_pushvalue(lua, -1);
        lua_pushnil(lua);
    }
    for (lua_pushnil(lua); lua_next(lua, (int)globals); lua_rawset(lua, SLOT_GLOBALS)) {
        lua_pushvalue(lua, -2);
        lua_insert(lua, -2);
    }
}
