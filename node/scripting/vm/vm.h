/* One Lua state, under limits of memory and time.
 *
 * A task that passes a limit or is killed is not stopped with a Lua error, which it could catch. It
 * is left by a long jump, and the whole state is thrown away. So code that calls Lua owns no memory
 * except through a struct that outlives the task, and whatever was compiled is compiled again when
 * it is next needed. */
#pragma once

#include "node/scripting/host.h"
#include "node/scripting/vm/stack.h"

#include <setjmp.h>

enum {
    /* Of tables in a reply, in JSON and in MessagePack. */
    NESTING_MAX = 1000,
    ERROR_SOURCE_BYTES = 256,
};

/* What the bottom of the stack holds between tasks. */
enum vm_slot {
    SLOT_ERROR_HANDLER = 1,
    SLOT_GLOBALS, /* a copy of one of the next two */
    SLOT_RUNNING_GLOBALS,
    SLOT_LOADING_GLOBALS, /* all that a library sees while it registers its functions */
    /* Strings, which are quicker to copy than to make. */
    SLOT_KEYS,
    SLOT_ARGV,
    SLOT_ERR,
    SLOT_DOUBLE,
    SLOT_BIG_NUMBER,
    SLOT_VERBATIM_STRING,
    SLOT_OK,
    SLOT_MAP,
    SLOT_SET,
    SLOT_LAST = SLOT_SET,
};

/* A Lua function that is kept between tasks. All zeroes is none. */
struct vm_handle {
    int reference;
    uint64_t generation;
};

struct vm;
typedef void vm_task(struct vm *vm, void *context);

/* Set host and furnish, and leave the rest zero. The state is made by the first task. */
struct vm {
    struct script_host *host;
    void (*furnish)(lua_State *lua); /* fills a new state and its slots */
    lua_State *lua;
    uint64_t generation; /* counts the states made */

    struct run *run;                       /* while a script or function runs */
    struct library *loading;               /* while a library registers its functions */
    int error_line;                        /* of the last error in the task; 0 if it is not known */
    char error_source[ERROR_SOURCE_BYTES]; /* the name of that line's chunk */
    unsigned short random[3];              /* the state of math.random */
    bool json_is_altered;
    bool is_parsing;
    bool may_pass_limit; /* while a C library holds memory that a jump would leak */

    /* For one call of a C function at a time. Large ones are freed when the task ends. */
    struct buffer scratch;
    struct buffer arguments;
    struct reply command_reply;

    vm_task *watch;
    void *task_context;
    bool is_in_task;
    const char *failure;
    jmp_buf escape;

    size_t used_bytes;
    size_t live_bytes; /* after the last full collection */
    size_t idle_bytes; /* after the last one between tasks */
    size_t collect_at_bytes;
    bool wants_collection;
};

/* Runs the task, and watch every few microseconds while Lua code runs. Returns NULL, or the error
 * for which the task was abandoned. */
const char *vm_perform(struct vm *vm, vm_task *task, vm_task *watch, void *context);
_Noreturn void vm_abandon(struct vm *vm, const char *error);
/* Has the next instruction of this coroutine, and of those that it now makes, watched. */
void vm_watch_soon(lua_State *lua);
/* Whether so many more bytes fit under script-memory-limit. */
bool vm_has_room(const struct vm *vm, size_t bytes);
/* Abandons the task unless they do. */
void vm_require_room(struct vm *vm, size_t bytes);
/* Frees all. It can be used again. */
void vm_close(struct vm *vm);

static inline struct vm *vm_of(lua_State *lua)
{
    void *vm;
    lua_getallocf(lua, &vm);
    return vm;
}

static inline bool vm_holds(const struct vm *vm, struct vm_handle handle)
{
    return vm->lua != NULL && handle.generation == vm->generation;
}

/* lua_load, which a jump would make leak its buffer: it fails first, and then the task does. */
bool vm_parse(lua_State *lua, lua_Reader read, void *context, const char *chunk_name);

/* Pops a value. */
struct vm_handle vm_keep(lua_State *lua);
void vm_release(struct vm *vm, struct vm_handle handle);

int64_t vm_clock_us(const struct vm *vm);
/* A message handler for lua_pcall that sets error_line and error_source. */
int vm_note_error_place(lua_State *lua);
/* Appends the error on top of the stack, starting with its code. */
void vm_describe_error(struct vm *vm, struct buffer *text);
