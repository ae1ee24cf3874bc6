#include "node/scripting/functions/library.h"

#include "node/scripting/run/sandbox.h"
#include "node/scripting/run/shebang.h"
#include "node/store/table/index.h"
#include "proto/memory.h"

/* Where register_function puts its arguments on the stack, however they were given. */
enum argument {
    ARGUMENT_TABLE = 1,
    ARGUMENT_NAME,
    ARGUMENT_CALLBACK,
    ARGUMENT_DESCRIPTION,
    ARGUMENT_FLAGS,
};

static uint64_t fingerprint(const struct vm *vm, struct slice source)
{
    return table_hash(&(struct table){.seed = vm->host->store->seed}, source);
}

struct library *library_create(struct vm *vm, struct slice name, struct slice source)
{
    struct library *library = memory_zeroed(1, sizeof *library);
    library->name = memory_copy_text(name);
    library->source_hash = fingerprint(vm, source);
    STAILQ_INIT(&library->functions);
    return library;
}

bool library_has_source(const struct vm *vm, const struct library *library, struct slice source)
{
    return library->source_hash == fingerprint(vm, source);
}

static void drop_functions(struct vm *vm, struct library *library)
{
    for (; library->function_count > 0; library->function_count--) {
        struct function *function = STAILQ_FIRST(&library->functions);
        STAILQ_REMOVE_HEAD(&library->functions, in_library);
        vm_release(vm, function->program.handle);
        free((char *)function->program.name);
        free(function->key);
        free(function->description);
        free(function);
    }
}

void library_destroy(struct vm *vm, struct library *library)
{
    drop_functions(vm, library);
    free(library->name);
    free(library);
}

static void refuse(lua_State *lua, const char *format, const char *subject)
{
    stack_raise(lua, lua_pushfstring(lua, format, subject));
}

static void take_named_argument(lua_State *lua)
{
    static const struct {
        const char *name;
        int type;
        const char *error;
    } named[] = {
        [ARGUMENT_NAME] = {"function_name", LUA_TSTRING,
                           "ERR %s argument given to redis.register_function must be a string"},
        [ARGUMENT_CALLBACK] =
            {"callback", LUA_TFUNCTION,
             "ERR %s argument given to redis.register_function must be a function"},
        [ARGUMENT_DESCRIPTION] =
            {"description", LUA_TSTRING,
             "ERR %s argument given to redis.register_function must be a string"},
        [ARGUMENT_FLAGS] = {"flags", LUA_TTABLE,
                            "ERR %s argument to redis.register_function must be a table "
                            "representing function flags"},
    };
    for (int place = ARGUMENT_NAME; place <= ARGUMENT_FLAGS; place++) {
        if (lua_type(lua, -2) != LUA_TSTRING || !slice_is(stack_slice(lua, -2), named[place].name))
            continue;
        if (named[place].type == LUA_TSTRING ? !lua_isstring(lua, -1)
                                             : lua_type(lua, -1) != named[place].type)
            refuse(lua, named[place].error, named[place].name);
        lua_replace(lua, place);
        return;
    }
    stack_raise(lua, "ERR unknown argument given to redis.register_function");
}

static void arrange_arguments(lua_State *lua)
{
    int count = lua_gettop(lua);
    if (count != 1 && count != 2)
        stack_raise(lua, "ERR wrong number of arguments to redis.register_function");
    if (count == 2) {
        if (!lua_isstring(lua, 1))
            stack_raise(lua, "ERR first argument to redis.register_function must be a string");
        if (!lua_isfunction(lua, 2))
            stack_raise(lua, "ERR second argument to redis.register_function must be a function");
        lua_pushnil(lua);
        lua_insert(lua, ARGUMENT_TABLE);
        lua_settop(lua, ARGUMENT_FLAGS);
        return;
    }
    if (!lua_istable(lua, ARGUMENT_TABLE))
        stack_raise(lua, "ERR calling redis.register_function with a single argument is only "
                         "applicable to Lua table (representing named arguments).");
    lua_settop(lua, ARGUMENT_FLAGS);
    for (lua_pushnil(lua); lua_next(lua, ARGUMENT_TABLE);)
        take_named_argument(lua);
    if (lua_isnil(lua, ARGUMENT_NAME) || lua_isnil(lua, ARGUMENT_CALLBACK))
        refuse(lua, "ERR redis.register_function must get a %s argument",
               lua_isnil(lua, ARGUMENT_NAME) ? "function name" : "callback");
}

static unsigned read_flags(lua_State *lua)
{
    unsigned flags = 0;
    size_t count = lua_objlen(lua, ARGUMENT_FLAGS);
    for (int i = 1; i <= (int)count; i++) {
        lua_rawgeti(lua, ARGUMENT_FLAGS, i);
        unsigned flag = script_flag_named(stack_slice(lua, -1));
        if (flag == 0)
            stack_raise(lua, "ERR unknown flag given");
        flags |= flag;
        lua_pop(lua, 1);
    }
    return flags;
}

static const char NAMES_TAKEN[] = "function names";

static void take_name(lua_State *lua, struct vm *vm, struct slice name)
{
    if (!script_name_is_valid(name))
        stack_raise(lua, "ERR " ERR_LIBRARY_NAME);
    char *key = index_lower_case(name);
    vm->scratch.len = 0;
    buffer_printf(&vm->scratch, "%s", key);
    free(key);
    lua_getfield(lua, LUA_REGISTRYINDEX, NAMES_TAKEN);
    lua_getfield(lua, -1, vm->scratch.data);
    if (!lua_isnil(lua, -1))
        stack_raise(lua, "ERR Function already exists in the library");
    /* Keeping the description here too makes it count towards the memory limit. */
    lua_pushfstring(lua, "%s %s", name.data, luaL_optstring(lua, ARGUMENT_DESCRIPTION, ""));
    lua_setfield(lua, -3, vm->scratch.data);
}

static int register_function(lua_State *lua)
{
    struct vm *vm = vm_of(lua);
    struct library *library = vm->loading;
    if (library == NULL)
        return stack_raise(
            lua, "ERR redis.register_function can only be called on FUNCTION LOAD command");
    arrange_arguments(lua);
    unsigned flags = read_flags(lua);
    struct slice name = stack_slice(lua, ARGUMENT_NAME);
    struct slice description = stack_slice(lua, ARGUMENT_DESCRIPTION);
    take_name(lua, vm, name);
    lua_pushvalue(lua, ARGUMENT_CALLBACK);
    struct vm_handle handle = vm_keep(lua);

    struct function *function = memory_allocate(sizeof *function);
    *function = (struct function){
        .program = {memory_copy_text(name), flags, .is_function = true, .handle = handle},
        .key = index_lower_case(name),
        .description = description.data != NULL ? memory_copy_text(description) : NULL,
        .library = library,
    };
    STAILQ_INSERT_TAIL(&library->functions, function, in_library);
    library->function_count++;
    return 0;
}

void library_furnish(lua_State *lua)
{
    sandbox_furnish(lua);
    sandbox_allow_loading(lua, register_function);
}

struct loading {
    struct slice source;
    int64_t deadline_us;
    struct buffer *error;
};

static void watch_loading(struct vm *vm, void *context)
{
    const struct loading *loading = context;
    if (vm_clock_us(vm) > loading->deadline_us)
        vm_abandon(vm, "ERR FUNCTION LOAD timeout");
}

static void load_task(struct vm *vm, void *context)
{
    const struct loading *loading = context;
    lua_State *lua = vm->lua;
    if (!sandbox_compile(lua, shebang_body(loading->source), "@user_function")) {
        buffer_printf(loading->error, "Error compiling function: %s", lua_tostring(lua, -1));
        return;
    }
    lua_newtable(lua);
    lua_setfield(lua, LUA_REGISTRYINDEX, NAMES_TAKEN);
    sandbox_show(lua, SLOT_LOADING_GLOBALS);
    if (lua_pcall(lua, 0, 0, 0) != 0) {
        buffer_printf(loading->error, "Error registering functions: ");
        vm_describe_error(vm, loading->error);
    } else if (vm->loading->function_count == 0) {
        buffer_printf(loading->error, "No functions registered");
    }
    sandbox_show(lua, SLOT_RUNNING_GLOBALS);
    lua_pushnil(lua);
    lua_setfield(lua, LUA_REGISTRYINDEX, NAMES_TAKEN);
}

bool library_load(struct vm *vm, struct library *library, struct slice source, int64_t timeout_ms,
                  struct buffer *error)
{
    size_t mark = error->len;
    struct loading loading = {source, vm_clock_us(vm) + timeout_ms * 1000, error};
    vm->loading = library;
    const char *failure = vm_perform(vm, load_task, watch_loading, &loading);
    vm->loading = NULL;
    if (failure != NULL)
        buffer_printf(error, "Error registering functions: %s", failure);
    if (error->len > mark)
        drop_functions(vm, library);
    return error->len == mark;
}
