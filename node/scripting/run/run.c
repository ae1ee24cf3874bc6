#include "node/scripting/run/run.h"

#include "node/scripting/modules/modules.h"
#include "node/scripting/run/shebang.h"
#include "node/scripting/run/values.h"
#include "proto/number.h"
#include "proto/slots.h"

enum {
    FIRST_KEY = 3,
    PAUSE_INTERVAL_US = 500,
};

unsigned run_command_flags(unsigned row_flags, unsigned script_flags)
{
    /* Whatever counts as a read is refused on a stale replica. */
    if ((script_flags & SCRIPT_UNDECLARED) != 0)
        return row_flags & ~(unsigned)CMD_READ;
    unsigned flags = row_flags & ~(unsigned)(CMD_READ | CMD_STALE | CMD_MAY_REPLICATE);
    if ((script_flags & SCRIPT_NO_WRITES) == 0)
        flags |= CMD_WRITE;
    if ((script_flags & (SCRIPT_NO_WRITES | SCRIPT_ALLOW_OOM)) == 0)
        flags |= CMD_GROWS;
    return flags | ((script_flags & SCRIPT_ALLOW_STALE) != 0 ? CMD_STALE : CMD_READ);
}

bool run_read_key_count(struct call *call, const char *not_a_number, size_t *key_count)
{
    int64_t count;
    if (!number_parse_integer(call->argv[2], &count))
        return call_fail(call, not_a_number);
    *key_count = (size_t)count;
    if (count < 0)
        return call_fail(call, "ERR Number of keys can't be negative");
    return *key_count <= call->argc - FIRST_KEY ||
           call_fail(call, "ERR Number of keys can't be greater than number of args");
}

static const char *busy_error(const struct run *run)
{
    return run->program->is_function ? "BUSY Redis is busy running a script. You can only call "
                                       "FUNCTION KILL or SHUTDOWN NOSAVE."
                                     : "BUSY Redis is busy running a script. You can only call "
                                       "SCRIPT KILL or SHUTDOWN NOSAVE.";
}

static void watch(struct vm *vm, void *context)
{
    struct run *run = context;
    struct script_host *host = vm->host;
    int64_t now_us = vm_clock_us(vm);
    int64_t threshold_ms = host->config->busy_reply_threshold_ms;
    if (threshold_ms == 0 || (now_us - run->started_us) / 1000 < threshold_ms ||
        now_us < run->next_pause_us)
        return;
    if (host->state->busy == NULL)
        log_warning(host->log, "Script %s is still running after %lld ms: other clients get BUSY",
                    run->program->name, (long long)threshold_ms);
    host->yield(host, busy_error(run));
    run->next_pause_us = vm_clock_us(vm) + PAUSE_INTERVAL_US;
    if (run->is_killed)
        vm_abandon(vm, "ERR Script killed by user with SCRIPT KILL...");
}

void run_kill(struct call *call, struct run *run, bool is_function)
{
    if (run == NULL) {
        reply_error(call->reply, "NOTBUSY No scripts in execution right now.");
    } else if (run->has_written) {
        reply_error(call->reply, "UNKILLABLE The script has changed data, so it cannot be killed. "
                                 "Wait for it to end, or stop the server with SHUTDOWN NOSAVE.");
    } else if (run->program->is_function != is_function) {
        reply_error(call->reply, busy_error(run));
    } else {
        run->is_killed = true;
        reply_ok(call->reply);
    }
}

static const char *refusal_of(const struct run *run)
{
    const struct served_command *command = run->command.command;
    if (command == NULL)
        return "ERR Unknown Redis command called from script";
    if (!command_takes(command->row, run->command.argc) || command->row->run == NULL)
        return "ERR Wrong number of args calling Redis command from script";
    if ((command->flags & CMD_NO_SCRIPT) != 0)
        return "ERR This Redis command is not allowed from script";
    if (run->is_read_only && (command->flags & (CMD_WRITE | CMD_MAY_REPLICATE)) != 0)
        return "ERR Write commands are not allowed from read-only scripts.";
    return NULL;
}

bool run_may_use_slot(struct run *run, unsigned slot)
{
    if ((run->program->flags & (SCRIPT_UNDECLARED | SCRIPT_ALLOW_CROSS_SLOT_KEYS)) != 0)
        return true;
    if (!run->has_slot)
        run->slot = run->key_count > 0 ? slot_of_key(run->call->argv[FIRST_KEY]) : slot;
    run->has_slot = true;
    return run->slot == slot;
}

void run_command(struct vm *vm, const struct slice *argv, size_t argc)
{
    struct run *run = vm->run;
    struct call *command = &run->command;
    command->argv = argv;
    command->argc = argc;
    command->command = command_resolve(vm->host->commands, argv, argc);
    command->reply->bytes.len = 0;
    const char *refusal = refusal_of(run);
    if (refusal != NULL) {
        reply_error(command->reply, refusal);
        return;
    }
    uint64_t change_count = command->store->change_count;
    bool is_slow = vm->host->run(command);
    if (command->reply->is_cut)
        vm_require_room(vm, command->reply->len_max);
    unsigned flags = command->command->flags;
    if ((flags & CMD_WRITE) != 0 && command->store->change_count != change_count)
        run->has_written = true;
    /* A few slow commands can take long in very few Lua instructions. */
    if (is_slow && (flags & (CMD_FAST | CMD_BRIEF)) == 0)
        watch(vm, run);
}

static void push_arguments(lua_State *lua, const struct slice *items, size_t count)
{
    stack_push_array(lua, (int)count);
    for (size_t i = 0; i < count; i++) {
        stack_push_slice(lua, items[i]);
        lua_rawseti(lua, -2, (int)i + 1);
    }
}

static void reply_failure(const struct vm *vm, const struct run *run, const char *error)
{
    const struct program *program = run->program;
    if (vm->error_line == 0)
        reply_errorf(run->call->reply, "%s script: %s", error, program->name);
    else
        reply_errorf(run->call->reply, "%s script: %s, on %s:%d.", error, program->name,
                     vm->error_source, vm->error_line);
}

static void perform(struct vm *vm, void *context)
{
    const struct run *run = context;
    const struct call *call = run->call;
    lua_State *lua = vm->lua;
    bool is_function = run->program->is_function;
    if (vm->json_is_altered)
        json_reset(lua);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, run->program->handle.reference);
    size_t ends[] = {FIRST_KEY, FIRST_KEY + run->key_count, call->argc};
    for (int i = 0; i < 2; i++) {
        if (!is_function)
            lua_pushvalue(lua, SLOT_KEYS + i);
        push_arguments(lua, call->argv + ends[i], ends[i + 1] - ends[i]);
        if (!is_function)
            lua_rawset(lua, SLOT_GLOBALS);
    }
    if (lua_pcall(lua, is_function ? 2 : 0, 1, SLOT_ERROR_HANDLER) == 0) {
        vm->error_line = 0;
        value_to_reply(vm, call->reply);
    } else {
        vm->scratch.len = 0;
        vm_describe_error(vm, &vm->scratch);
        reply_failure(vm, run, vm->scratch.data);
    }
}

void run_program(struct vm *vm, struct call *call, const struct program *program, size_t key_count)
{
    bool is_ro_command = (call->command->flags & CMD_READ) != 0;
    if ((program->flags & SCRIPT_NO_CLUSTER) != 0 && call_is_in_cluster(call)) {
        reply_error(call->reply, "ERR Can not run script on cluster, 'no-cluster' flag is set.");
        return;
    }
    if (is_ro_command && (program->flags & (SCRIPT_NO_WRITES | SCRIPT_UNDECLARED)) == 0) {
        reply_error(call->reply,
                    "ERR Can not execute a script with write flag using *_ro command.");
        return;
    }
    struct script_host *host = vm->host;
    struct run run = {
        .call = call,
        .program = program,
        .key_count = key_count,
        .command = *call,
        .is_read_only = is_ro_command || (program->flags & SCRIPT_NO_WRITES) != 0,
        .started_us = host->state->now_us,
    };
    run.command.origin = ORIGIN_SCRIPT;
    run.command.reply = &vm->command_reply;
    vm->command_reply.resp3 = false;
    vm->command_reply.len_max = host->config->script_memory_limit;
    size_t mark = call->reply->bytes.len;

    vm->run = &run;
    const char *failure = vm_perform(vm, perform, watch, &run);
    vm->run = NULL;
    if (failure != NULL) {
        call->reply->bytes.len = mark;
        reply_failure(vm, &run, failure);
    }
    if (host->state->busy != NULL) {
        host->yield(host, NULL);
        log_warning(host->log, "Script %s has %s", program->name,
                    run.is_killed ? "been killed" : "ended");
    }
}
