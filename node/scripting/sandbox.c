#include "node/scripting/sandbox.h"

#include "node/scripting/modules.h"
#include "node/scripting/source.h"

#include <lualib.h>
#include <time.h>

/* Runs once among the real globals, which no script ever sees. A shared table is shown through an
 * empty one, whose metatable is locked; the functions that bypass metatables are wrapped. The
 * wrappers are Lua so that they end in tail calls, and errors name the script's own line. */
static const char SETUP[] =
    "local seed = ...\n"
    "local error, type, rawget, rawset, pcall = error, type, rawget, rawset, pcall\n"
    "local insert, collectgarbage = table.insert, collectgarbage\n"
    "local READ_ONLY = 'Attempt to modify a readonly table'\n"
    "local behind = {}\n"
    "local function refuse() error(READ_ONLY, 2) end\n"
    "local function shown(real, meta_shown)\n"
    "  local meta = {__index = real, __newindex = refuse, __metatable = meta_shown or false}\n"
    "  local view = setmetatable({}, meta)\n"
    "  behind[view] = real\n"
    "  return view, meta\n"
    "end\n"
    "local strict = {__index = function(_, name)\n"
    "  error(\"Script attempted to access nonexistent global variable '\"\n"
    "        .. tostring(name) .. \"'\", 2)\n"
    "end}\n"
    "local function pick(from, names)\n"
    "  local picked = {}\n"
    "  for name in names:gmatch('%S+') do picked[name] = from[name] end\n"
    "  return picked\n"
    "end\n"

    "local globals = pick(_G, '_VERSION assert error gcinfo getmetatable ipairs loadstring next'\n"
    "  .. ' pairs rawequal select setmetatable tonumber type unpack xpcall')\n"
    /* No tail call: as its own __tostring, LuaJIT's would loop where no hook runs. */
    "local tostring = tostring\n"
    "function globals.tostring(...) return (tostring(...)) end\n"
    "function globals.rawget(from, key) return rawget(behind[from] or from, key) end\n"
    "function globals.rawset(into, ...)\n"
    "  if behind[into] then error(READ_ONLY, 0) end\n"
    "  return rawset(into, ...)\n"
    "end\n"
    "function table.insert(into, ...)\n"
    "  if behind[into] then error(READ_ONLY, 0) end\n"
    "  return insert(into, ...)\n"
    "end\n"
    "local function with_error_as_text(ok, ...)\n"
    "  if ok then return ok, ... end\n"
    "  local problem = ...\n"
    "  return ok, type(problem) == 'table' and rawget(problem, 'err') or problem\n"
    "end\n"
    "function globals.pcall(...) return with_error_as_text(pcall(...)) end\n"
    "function globals.collectgarbage(option, ...)\n"
    "  if option == 'stop' or option == 'setpause' or option == 'setstepmul' then return 0 end\n"
    "  return collectgarbage(option, ...)\n"
    "end\n"
    "function globals.load(read, name)\n"
    "  local pieces = {}\n"
    "  for piece in function() return read() end do\n"
    "    if piece == '' then break end\n"
    "    pieces[#pieces + 1] = piece\n"
    "  end\n"
    "  return loadstring(table.concat(pieces), name or '=(load)')\n"
    "end\n"

    /* Where LuaJIT takes more arguments than Lua 5.1, or checks them less. */
    "local log, random, rep, tonumber = math.log, math.random, string.rep, tonumber\n"
    "function math.log(number) return log(number) end\n"
    "function string.rep(text, count) return rep(text, count) end\n"
    "function math.random(...)\n"
    "  local least, most = ...\n"
    "  local place = most and 2 or 1\n"
    "  if not most then least, most = 1, least end\n"
    "  if (tonumber(least) or -1 / 0) > (tonumber(most) or 1 / 0) then\n"
    "    error('bad argument #' .. place .. \" to 'random' (interval is empty)\", 2)\n"
    "  end\n"
    "  return random(...)\n"
    "end\n"
    "math.randomseed(seed)\n"
    "math.mod, string.gfind, string.dump, table.move = math.fmod, string.gmatch, nil, nil\n"
    "for name, library in pairs(pick(_G,\n"
    "    'bit cjson cmsgpack coroutine math os redis string struct table')) do\n"
    "  globals[name] = shown(library)\n"
    "end\n"
    "globals.server = globals.redis\n"
    "getmetatable('').__metatable = shown({__index = globals.string})\n"
    "local environment, environment_meta = shown(setmetatable(globals, strict), (shown({})))\n"
    "globals._G = environment\n"
    "local registrar = shown(setmetatable(redis_for_loading, strict))\n"
    "local loading_globals = setmetatable({redis = registrar, server = registrar}, strict)\n"
    "return environment_meta, globals, loading_globals, environment\n";

static int read_cpu_clock(lua_State *lua)
{
    lua_pushnumber(lua, (double)clock() / CLOCKS_PER_SEC);
    return 1;
}

static void os_open(lua_State *lua)
{
    lua_pushcfunction(lua, read_cpu_clock);
    stack_wrap(lua, "clock");
}

static int load_string(lua_State *lua)
{
    struct slice source = stack_check_slice(lua, 1);
    if (source_compile(lua, source, luaL_optstring(lua, 2, source.data)))
        return 1;
    lua_pushnil(lua);
    lua_insert(lua, -2);
    return 2;
}

static void open_libraries(lua_State *lua)
{
    static const lua_CFunction standard[] = {luaopen_base, luaopen_table, luaopen_string,
                                             luaopen_math, luaopen_bit};
    static const struct {
        const char *name;
        void (*open)(lua_State *lua);
    } added[] = {
        {"redis", api_open},     {"redis_for_loading", api_open_for_loading},
        {"cjson", json_open},    {"cmsgpack", cmsgpack_open},
        {"struct", struct_open}, {"os", os_open},
    };
    for (size_t i = 0; i < COUNT_OF(standard); i++) {
        lua_pushcfunction(lua, standard[i]);
        lua_call(lua, 0, 0);
    }
    for (size_t i = 0; i < COUNT_OF(added); i++) {
        added[i].open(lua);
        lua_setglobal(lua, added[i].name);
    }
    lua_register(lua, "loadstring", load_string);
    string_library_amend(lua);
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
    open_libraries(lua);
    lua_pushcfunction(lua, vm_note_error_line);
    luaL_loadbuffer(lua, SETUP, sizeof SETUP - 1, "=sandbox");
    lua_pushnumber(lua, (uint32_t)random_next(&vm_of(lua)->hub->store->random));
    lua_call(lua, 1, 4);
    lua_replace(lua, LUA_GLOBALSINDEX);
    for (int slot = SLOT_KEYS; slot <= SLOT_LAST; slot++)
        lua_pushstring(lua, names[slot]);
}

void sandbox_show(lua_State *lua, enum vm_slot globals)
{
    lua_pushvalue(lua, (int)globals);
    lua_setfield(lua, SLOT_ENVIRONMENT_META, "__index");
}
