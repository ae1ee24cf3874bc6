#include "node/scripting/run/api.h"

#include "node/access/check.h"
#include "node/clients/client/client.h"
#include "node/config/version.h"
#include "node/scripting/run/digest.h"
#include "node/scripting/run/run.h"
#include "node/scripting/run/values.h"
#include "proto/number.h"

enum {
    REPL_NONE,
    REPL_AOF,
    REPL_REPLICA,
    REPL_ALL
};

/* A library can keep this table from one of its runs, but not use it while another loads. */
static struct vm *running_vm(lua_State *lua)
{
    struct vm *vm = vm_of(lua);
    if (vm->run == NULL)
        stack_raise(lua, "ERR This function can only be called inside a script invocation");
    return vm;
}

/* Fills vm->arguments with a slice for each of the Lua arguments. Returns NULL or an error. */
static const char *gather_arguments(struct vm *vm, lua_State *lua, size_t count)
{
    if (count == 0)
        return "ERR Please specify at least one argument for this redis lib call";
    struct slice *argv =
        (void *)buffer_reserve(&vm->arguments, count * (sizeof *argv + NUMBER_TEXT_MAX));
    char *room = (char *)(argv + count);
    for (int i = 0; i < (int)count; i++) {
        int type = lua_type(lua, i + 1);
        if (type == LUA_TSTRING) {
            argv[i] = stack_slice(lua, i + 1);
        } else if (type == LUA_TNUMBER) {
            /* Lua's own conversion keeps only 14 digits. Adding zero turns -0 into 0. */
            argv[i] = number_format_double(room, lua_tonumber(lua, i + 1) + 0.0);
            room += NUMBER_TEXT_MAX;
        } else {
            return "ERR Lua redis lib command arguments must be strings or integers";
        }
    }
    return NULL;
}

/* Pushes the reply, and returns whether it is an error. */
static bool push_command_reply(lua_State *lua)
{
    struct vm *vm = running_vm(lua);
    size_t argc = (size_t)lua_gettop(lua);
    const char *error = gather_arguments(vm, lua, argc);
    if (error != NULL) {
        lua_pushstring(lua, error);
        stack_wrap(lua, "err");
        return true;
    }
    run_command(vm, BUFFER_ITEMS(&vm->arguments, struct slice), argc);
    /* The arguments may have filled the stack. */
    lua_settop(lua, 0);
    struct slice reply = buffer_slice(&vm->command_reply.bytes);
    value_from_reply(lua, reply);
    if (reply.len == 0 || reply.data[0] != '-')
        return false;
    /* Redis's own note, which shows when a script encodes the error. */
    lua_pushboolean(lua, true);
    lua_setfield(lua, -2, "ignore_error_stats_update");
    return true;
}

static int api_call(lua_State *lua)
{
    return push_command_reply(lua) ? lua_error(lua) : 1;
}

static int api_pcall(lua_State *lua)
{
    push_command_reply(lua);
    return 1;
}

static int api_acl_check_cmd(lua_State *lua)
{
    struct vm *vm = running_vm(lua);
    size_t argc = (size_t)lua_gettop(lua);
    const char *error = gather_arguments(vm, lua, argc);
    if (error != NULL)
        return stack_raise(lua, error);
    const struct slice *argv = BUFFER_ITEMS(&vm->arguments, struct slice);
    const struct served_command *command = command_resolve(vm->host->commands, argv, argc);
    if (command == NULL)
        return stack_raise(lua, "ERR Invalid command passed to redis.acl_check_cmd()");
    if (!command_takes(command->row, argc))
        return stack_raise(lua, "ERR Wrong number of args for redis.acl_check_cmd()");
    const struct acl_user *user = vm->run->call->client->user;
    lua_pushboolean(lua, acl_check(user, command, vm->run->command.database, argv, argc).reason ==
                             DENIED_NOTHING);
    return 1;
}

static bool has_one_string(lua_State *lua)
{
    if (lua_gettop(lua) == 1 && lua_type(lua, 1) == LUA_TSTRING)
        return true;
    lua_pushliteral(lua, "ERR wrong number or type of arguments");
    return false;
}

static int api_status_reply(lua_State *lua)
{
    stack_wrap(lua, has_one_string(lua) ? "ok" : "err");
    return 1;
}

static int api_error_reply(lua_State *lua)
{
    if (has_one_string(lua)) {
        struct slice text = slice_of(lua_tostring(lua, 1));
        text = slice_after(text, text.data[0] == '-');
        const char *space = memchr(text.data, ' ', text.len);
        struct slice code = SLICE("ERR ");
        if (space != NULL) {
            code = (struct slice){text.data, (size_t)(space + 1 - text.data)};
            text = slice_after(text, code.len);
        }
        text = slice_after(text, strspn(text.data, "\r\n"));
        while (text.len > 0 && strchr("\r\n", text.data[text.len - 1]) != NULL)
            text.len--;
        stack_push_slice(lua, code);
        stack_push_slice(lua, text);
        lua_concat(lua, 2);
    }
    stack_wrap(lua, "err");
    return 1;
}

static int api_sha1hex(lua_State *lua)
{
    if (lua_gettop(lua) != 1)
        return stack_raise(lua, "ERR wrong number of arguments");
    char digest[DIGEST_LEN + 1];
    digest_of(stack_slice(lua, 1), digest);
    lua_pushlstring(lua, digest, DIGEST_LEN);
    return 1;
}

static int api_log(lua_State *lua)
{
    if (lua_gettop(lua) < 2)
        return stack_raise(lua, "ERR redis.log() requires two arguments or more.");
    if (!lua_isnumber(lua, 1))
        return stack_raise(lua, "ERR First argument must be a number (log level).");
    lua_Integer level = lua_tointeger(lua, 1);
    if (level < LEVEL_DEBUG || level > LEVEL_WARNING)
        return stack_raise(lua, "ERR Invalid log level.");
    struct vm *vm = vm_of(lua);
    vm->scratch.len = 0;
    for (int i = 2; i <= lua_gettop(lua); i++) {
        struct slice word = stack_slice(lua, i);
        if (word.data == NULL)
            continue;
        vm_require_room(vm, vm->scratch.len + word.len);
        if (i > 2)
            buffer_append_byte(&vm->scratch, ' ');
        buffer_append(&vm->scratch, word);
    }
    log_write(vm->host->log, (enum log_level)level, "%.*s",
              SLICE_FORMAT(buffer_slice(&vm->scratch)));
    return 0;
}

static int api_setresp(lua_State *lua)
{
    if (lua_gettop(lua) != 1)
        return stack_raise(lua, "ERR redis.setresp() requires one argument.");
    lua_Integer version = lua_tointeger(lua, 1);
    if (version != 2 && version != 3)
        return stack_raise(lua, "ERR RESP version must be 2 or 3.");
    running_vm(lua)->command_reply.resp3 = version == 3;
    return 0;
}

/* Every change is replicated whatever the script asks: a replica must equal its primary. */
static int api_set_repl(lua_State *lua)
{
    if (lua_gettop(lua) != 1)
        return stack_raise(lua, "ERR redis.set_repl() requires one argument.");
    if ((lua_tointeger(lua, 1) & ~(lua_Integer)REPL_ALL) != 0)
        return stack_raise(lua, "ERR Invalid replication flags. Use REPL_AOF, REPL_REPLICA, "
                                "REPL_ALL or REPL_NONE.");
    return 0;
}

static int answer_true(lua_State *lua)
{
    lua_pushboolean(lua, true);
    return 1;
}

static int answer_false(lua_State *lua)
{
    lua_pushboolean(lua, false);
    return 1;
}

static int answer_nothing(lua_State *lua)
{
    (void)lua;
    return 0;
}

static void open_with(lua_State *lua, const luaL_Reg *functions)
{
    static const struct {
        const char *name;
        int value;
    } constants[] = {
        {"LOG_DEBUG", LEVEL_DEBUG},       {"LOG_VERBOSE", LEVEL_VERBOSE},
        {"LOG_NOTICE", LEVEL_NOTICE},     {"LOG_WARNING", LEVEL_WARNING},
        {"REPL_NONE", REPL_NONE},         {"REPL_AOF", REPL_AOF},
        {"REPL_SLAVE", REPL_REPLICA},     {"REPL_REPLICA", REPL_REPLICA},
        {"REPL_ALL", REPL_ALL},           {"REDIS_VERSION_NUM", REDIS_VERSION_NUMBER},
        {"VALKEY_VERSION_NUM", 0x090100},
    };
    lua_pushliteral(lua, REDIS_VERSION);
    stack_wrap(lua, "REDIS_VERSION");
    /* Only scripts that were written for Valkey read these two, and they get what they expect. */
    stack_set_text(lua, "SERVER_NAME", "valkey");
    stack_set_text(lua, "VALKEY_VERSION", "9.1.0");
    luaL_register(lua, NULL, functions);
    for (size_t i = 0; i < COUNT_OF(constants); i++) {
        lua_pushinteger(lua, constants[i].value);
        lua_setfield(lua, -2, constants[i].name);
    }
}

void api_open(lua_State *lua)
{
    static const luaL_Reg functions[] = {
        {"call", api_call},
        {"pcall", api_pcall},
        {"acl_check_cmd", api_acl_check_cmd},
        {"status_reply", api_status_reply},
        {"error_reply", api_error_reply},
        {"sha1hex", api_sha1hex},
        {"log", api_log},
        {"setresp", api_setresp},
        {"set_repl", api_set_repl},
        {"replicate_commands", answer_true},
        /* As in Redis outside a debugging session. */
        {"breakpoint", answer_false},
        {"debug", answer_nothing},
        {0},
    };
    open_with(lua, functions);
}

void api_open_for_loading(lua_State *lua, lua_CFunction register_function)
{
    open_with(lua, (luaL_Reg[]){{"register_function", register_function}, {"log", api_log}, {0}});
}
