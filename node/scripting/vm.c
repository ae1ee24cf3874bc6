#include "node/scripting/vm.h"

#include "proto/memory.h"

#include <luajit.h>

enum {
    WATCH_INTERVAL_INSTRUCTIONS = 1000,
    /* LuaJIT does not limit calls that nest through C, such as string.gsub and coroutines. Between
     * two checks they can take about 2 MB more. */
    C_STACK_BYTES_MAX = 1 << 20,
    KEPT_GARBAGE_BYTES = 4 << 20,
    KEPT_BUFFER_BYTES = 64 << 10,
    SEARCHED_FRAMES_MAX = 16,
};

static const char ERR_MEMORY[] = "ERR Script needs more memory than script-memory-limit allows";
static const char ERR_DEPTH[] = "ERR Script nests callbacks or coroutines too deeply";

static void on_instructions(lua_State *lua, lua_Debug *event);

static void watch_after(lua_State *lua, int instructions)
{
    lua_sethook(lua, on_instructions, LUA_MASKCOUNT, instructions);
}

static size_t limit_of(const struct vm *vm)
{
    return vm->hub->config->script_memory_limit;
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

static __attribute__((noinline)) void on_much_memory(struct vm *vm, size_t wanted_bytes)
{
    if (vm->stack_start == NULL)
        return;
    if (wanted_bytes > limit_of(vm) && !vm->may_pass_limit)
        vm_abandon(vm, ERR_MEMORY);
    if (!vm->wants_collection)
        watch_after(vm->lua, 1);
    vm->wants_collection = true;
}

static void *allocate(void *context, void *block, size_t old_size, size_t size)
{
    struct vm *vm = context;
    size_t wanted_bytes = vm->used_bytes - old_size + size;
    if (__builtin_expect(wanted_bytes > vm->collect_at_bytes, 0) && size > old_size)
        on_much_memory(vm, wanted_bytes);
    void *result = arena_resize(&vm->arena, block, old_size, size);
    if (__builtin_expect(result == NULL && size > 0, 0)) {
        if (vm->stack_start == NULL)
            memory_exhausted(size);
        vm_abandon(vm, "ERR Script needs more memory than the system has");
    }
    vm->used_bytes = wanted_bytes;
    return result;
}

static void on_instructions(lua_State *lua, lua_Debug *event)
{
    struct vm *vm = vm_of(lua);
    if (lua_gethookcount(lua) != WATCH_INTERVAL_INSTRUCTIONS)
        watch_after(lua, WATCH_INTERVAL_INSTRUCTIONS);
    if (vm->wants_collection)
        collect(vm, lua);
    if (lua_getinfo(lua, "l", event) != 0 && event->currentline > 0)
        vm->error_line = event->currentline;
    if (vm->stack_start - (const char *)__builtin_frame_address(0) > C_STACK_BYTES_MAX)
        vm_abandon(vm, ERR_DEPTH);
    if (vm->watch != NULL)
        vm->watch(vm, vm->task_context);
}

static void open_state(struct vm *vm)
{
    lua_State *lua = luaL_newstate();
    if (lua == NULL)
        memory_exhausted(0);
    vm->lua = lua;
    vm->generation++;
    vm->used_bytes =
        (size_t)lua_gc(lua, LUA_GCCOUNT, 0) * 1024 + (size_t)lua_gc(lua, LUA_GCCOUNTB, 0);
    vm->arena.allocate = lua_getallocf(lua, &vm->arena.context);
    lua_setallocf(lua, allocate, vm);
    luaJIT_setmode(lua, 0, LUAJIT_MODE_ENGINE | LUAJIT_MODE_OFF);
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
    if (vm->lua != NULL) {
        lua_sethook(vm->lua, NULL, 0, 0);
        lua_setallocf(vm->lua, vm->arena.allocate, vm->arena.context);
        lua_close(vm->lua);
    }
    free_buffers_above(vm, 0);
    *vm = (struct vm){.hub = vm->hub,
                      .furnish = vm->furnish,
                      .generation = vm->generation,
                      .error_line = vm->error_line};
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
    vm->stack_start = __builtin_frame_address(0);
    if (setjmp(vm->escape) != 0) {
        const char *failure = vm->failure;
        vm_close(vm);
        return failure;
    }
    task(vm, context);
    vm->stack_start = NULL;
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

void vm_require_room(struct vm *vm, size_t bytes)
{
    if (vm->used_bytes + bytes > limit_of(vm))
        vm_abandon(vm, ERR_MEMORY);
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
    const struct hub_host *host = &vm->hub->host;
    return host->read_clock_ns != NULL ? host->read_clock_ns(host->context) / 1000
                                       : vm->hub->now_us;
}

int vm_note_error_line(lua_State *lua)
{
    struct vm *vm = vm_of(lua);
    vm->error_line = 0;
    lua_Debug frame;
    for (int level = 1; level < SEARCHED_FRAMES_MAX && lua_getstack(lua, level, &frame); level++) {
        if (lua_getinfo(lua, "Sl", &frame) && frame.source[0] == '@' && frame.currentline > 0) {
            vm->error_line = frame.currentline;
            break;
        }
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
