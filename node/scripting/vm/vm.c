#include "node/scripting/vm/vm.h"

#include "proto/memory.h"

#include <stdio.h>

enum {
    WATCH_INTERVAL_INSTRUCTIONS = 1000,
    /* The allocator cannot tell which coroutine runs, so these must notice soon by themselves. */
    COROUTINE_WATCH_INTERVAL_INSTRUCTIONS = 50,
    KEPT_GARBAGE_BYTES = 4 << 20,
    KEPT_BUFFER_BYTES = 64 << 10,
};

static const char ERR_MEMORY[] = "ERR Script needs more memory than script-memory-limit allows";

static void on_instructions(lua_State *lua, lua_Debug *event);

static void watch_after(lua_State *lua, int instructions)
{
    lua_sethook(lua, on_instructions, LUA_MASKCOUNT, instructions);
}

void vm_watch_soon(lua_State *lua)
{
    watch_after(lua, 1);
}

static size_t limit_of(const struct vm *vm)
{
    return vm->host->config->script_memory_limit;
}

/* Lua collects nothing when an allocation fails, so garbage must go well before the limit. */
static void plan_collection(struct vm *vm)
{
    size_t halfway = vm->live_bytes / 2 + limit_of(vm) / 2;
    vm->collect_at_bytes = halfway < limit_of(vm) ? halfway : limit_of(vm);
}

static void collect(struct vm *vm, lua_State *lua)
{
    lua_gc(lua, LUA_GCCOLLECT, 0);
    vm->live_bytes = vm->used_bytes;
    vm->wants_collection = false;
    plan_collection(vm);
}

static __attribute__((noinline)) bool may_grow_to(struct vm *vm, size_t wanted_bytes)
{
    if (!vm->is_in_task)
        return true;
    if (wanted_bytes > limit_of(vm) && !vm->may_pass_limit) {
        if (vm->is_parsing)
            return false;
        vm_abandon(vm, ERR_MEMORY);
    }
    if (!vm->wants_collection)
        vm_watch_soon(vm->lua);
    vm->wants_collection = true;
    return true;
}

static __attribute__((noinline)) void on_no_memory(struct vm *vm, size_t size)
{
    if (!vm->is_in_task)
        memory_exhausted(size);
    vm_abandon(vm, "ERR Script needs more memory than the system has");
}

static __attribute__((noinline)) void *resize(struct vm *vm, void *block, size_t old_size,
                                              size_t size)
{
    size_t wanted_bytes = vm->used_bytes - old_size + size;
    if (wanted_bytes > vm->collect_at_bytes && size > old_size && !may_grow_to(vm, wanted_bytes))
        return NULL;
    void *result = block == NULL ? malloc(size) : realloc(block, size);
    if (result != NULL)
        vm->used_bytes = wanted_bytes;
    else if (!vm->is_parsing)
        on_no_memory(vm, size);
    return result;
}

static void *allocate(void *context, void *block, size_t old_size, size_t size)
{
    struct vm *vm = context;
    if (size > 0)
        return resize(vm, block, old_size, size);
    if (block != NULL) {
        vm->used_bytes -= old_size;
        free(block);
    }
    return NULL;
}

static void note_place(struct vm *vm, const lua_Debug *frame)
{
    size_t len = strnlen(frame->source, sizeof vm->error_source - 1);
    *slice_copy_to(vm->error_source, (struct slice){frame->source, len}) = '\0';
    vm->error_line = frame->currentline;
}

static void on_instructions(lua_State *lua, lua_Debug *event)
{
    struct vm *vm = vm_of(lua);
    watch_after(lua, lua == vm->lua ? WATCH_INTERVAL_INSTRUCTIONS
                                    : COROUTINE_WATCH_INTERVAL_INSTRUCTIONS);
    if (vm->wants_collection)
        collect(vm, lua);
    lua_getinfo(lua, "Sl", event);
    note_place(vm, event);
    if (vm->watch != NULL)
        vm->watch(vm, vm->task_context);
}

/* Lua would end the process. */
static int on_unprotected_error(lua_State *lua)
{
    vm_abandon(vm_of(lua), "ERR Lua failed outside the script");
}

static void open_state(struct vm *vm)
{
    lua_State *lua = vm->lua = lua_newstate(allocate, vm);
    vm->generation++;
    lua_atpanic(lua, on_unprotected_error);
    lua_checkstack(lua, SLOT_LAST + LUA_MINSTACK);
    vm->furnish(lua);
    vm->idle_bytes = vm->live_bytes = vm->used_bytes;
    watch_after(lua, WATCH_INTERVAL_INSTRUCTIONS);
}

static void free_buffers_above(struct vm *vm, size_t capacity)
{
    struct buffer *buffers[] = {&vm->scratch, &vm->arguments, &vm->command_reply.bytes};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) {
        if (buffers[i]->capacity > capacity)
            buffer_free(buffers[i]);
    }
}

void vm_close(struct vm *vm)
{
    vm->is_in_task = false;
    if (vm->lua != NULL)
        lua_close(vm->lua);
    vm->lua = NULL;
    vm->command_reply.is_cut = false;
    vm->json_is_altered = vm->may_pass_limit = vm->wants_collection = false;
    free_buffers_above(vm, 0);
}

/* An idle state collects nothing, so it would keep what one large script left behind. */
static void drop_leftovers(struct vm *vm)
{
    for (int name = SLOT_KEYS; name <= SLOT_ARGV; name++) {
        lua_pushvalue(vm->lua, name);
        lua_pushnil(vm->lua);
        lua_rawset(vm->lua, SLOT_GLOBALS);
    }
    /* Each collection only halves Lua's own string buffer. */
    size_t before_bytes;
    do {
        before_bytes = vm->used_bytes;
        collect(vm, vm->lua);
    } while (before_bytes - vm->used_bytes > KEPT_GARBAGE_BYTES / 4);
    vm->idle_bytes = vm->used_bytes;
}

const char *vm_perform(struct vm *vm, vm_task *task, vm_task *watch, void *context)
{
    if (vm->lua == NULL)
        open_state(vm);
    plan_collection(vm);
    vm->watch = watch;
    vm->task_context = context;
    vm->error_line = 0;
    vm->is_in_task = true;
    if (setjmp(vm->escape) != 0) {
        vm_close(vm);
        return vm->failure;
    }
    task(vm, context);
    vm->is_in_task = false;
    lua_settop(vm->lua, SLOT_LAST);
    if (vm->wants_collection || vm->used_bytes > 2 * vm->idle_bytes + KEPT_GARBAGE_BYTES)
        drop_leftovers(vm);
    free_buffers_above(vm, KEPT_BUFFER_BYTES);
    return NULL;
}

void vm_abandon(struct vm *vm, const char *error)
{
    vm->failure = error;
    longjmp(vm->escape, 1);
}

bool vm_has_room(const struct vm *vm, size_t bytes)
{
    return vm->used_bytes + bytes <= limit_of(vm);
}

void vm_require_room(struct vm *vm, size_t bytes)
{
    if (!vm_has_room(vm, bytes))
        vm_abandon(vm, ERR_MEMORY);
}

bool vm_parse(lua_State *lua, lua_Reader read, void *context, const char *chunk_name)
{
    struct vm *vm = vm_of(lua);
    vm->is_parsing = true;
    int status = lua_load(lua, read, context, chunk_name);
    vm->is_parsing = false;
    if (status == LUA_ERRMEM)
        vm_abandon(vm, ERR_MEMORY);
    return status == 0;
}

struct vm_handle vm_keep(lua_State *lua)
{
    return (struct vm_handle){luaL_ref(lua, LUA_REGISTRYINDEX), vm_of(lua)->generation};
}

void vm_release(struct vm *vm, struct vm_handle handle)
{
    if (vm_holds(vm, handle))
        luaL_unref(vm->lua, LUA_REGISTRYINDEX, handle.reference);
}

int64_t vm_clock_us(const struct vm *vm)
{
    return vm->host->read_clock_us(vm->host);
}

int vm_note_error_place(lua_State *lua)
{
    struct vm *vm = vm_of(lua);
    vm->error_line = 0;
    /* As in Redis: the function that raised the error, or its caller if it is not in Lua. */
    lua_Debug frame;
    for (int level = 1; level <= 2 && lua_getstack(lua, level, &frame); level++) {
        lua_getinfo(lua, "Sl", &frame);
        note_place(vm, &frame);
        if (strcmp(frame.what, "C") != 0)
            break;
    }
    /* Only here, in a protected call, may a metatable be asked. */
    if (lua_istable(lua, 1)) {
        lua_getfield(lua, 1, "err");
        stack_wrap(lua, "err");
    }
    return 1;
}

void vm_describe_error(struct vm *vm, struct buffer *text)
{
    lua_State *lua = vm->lua;
    if (lua_istable(lua, -1)) {
        lua_pushvalue(lua, SLOT_ERR);
        lua_rawget(lua, -2);
        buffer_printf(text, "%s",
                      lua_isstring(lua, -1) ? lua_tostring(lua, -1) : "ERR unknown error");
    } else if (lua_isboolean(lua, -1)) {
        buffer_printf(text, "ERR %s", lua_toboolean(lua, -1) ? "true" : "false");
    } else {
        buffer_printf(text, "ERR %s",
                      lua_isstring(lua, -1) ? lua_tostring(lua, -1) : luaL_typename(lua, -1));
    }
}
