#include "node/scripting/commands.h"
#include "node/scripting/run/shebang.h"
#include "node/types/call/help.h"

#define ERR_NO_SCRIPT "NOSCRIPT No matching script. Please use EVAL."

static struct script_cache *cache_of(void *context)
{
    return &((struct scripting *)context)->cache;
}

static void evaluate(struct call *call, struct script *script, size_t key_count)
{
    struct script_cache *cache = cache_of(call->context);
    if (cache_prepare(cache, call, script))
        run_program(&cache->vm, call, &script->program, key_count);
}

static void cmd_eval(struct call *call)
{
    size_t key_count;
    if (!run_read_key_count(call, ERR_NOT_INTEGER, &key_count))
        return;
    struct script *script = cache_add(cache_of(call->context), call, call->argv[1]);
    if (script != NULL)
        evaluate(call, script, key_count);
}

static unsigned eval_flags(void *context, const struct slice *argv, size_t argc, unsigned flags)
{
    (void)context, (void)argc;
    struct buffer error = {0};
    unsigned script_flags;
    if (shebang_script_flags(argv[1], &script_flags, &error))
        return run_command_flags(flags, script_flags);
    buffer_free(&error);
    return flags;
}

static void cmd_evalsha(struct call *call)
{
    size_t key_count = 0;
    if (call->argv[1].len == DIGEST_LEN && !run_read_key_count(call, ERR_NOT_INTEGER, &key_count))
        return;
    struct script *script = cache_find(cache_of(call->context), call->argv[1]);
    if (script != NULL)
        evaluate(call, script, key_count);
    else
        reply_error(call->reply, ERR_NO_SCRIPT);
}

static unsigned evalsha_flags(void *context, const struct slice *argv, size_t argc, unsigned flags)
{
    (void)argc;
    const struct script *script = cache_find(cache_of(context), argv[1]);
    return script != NULL ? run_command_flags(flags, script->program.flags) : flags;
}

static void cmd_script_load(struct call *call)
{
    struct script *script = cache_add(cache_of(call->context), call, call->argv[2]);
    if (script == NULL)
        return;
    cache_pin(cache_of(call->context), script);
    reply_text(call->reply, script->digest);
}

static void cmd_script_exists(struct call *call)
{
    reply_array(call->reply, call->argc - 2);
    for (size_t i = 2; i < call->argc; i++)
        reply_integer(call->reply, cache_find(cache_of(call->context), call->argv[i]) != NULL);
}

static void cmd_script_show(struct call *call)
{
    const struct script *script = cache_find(cache_of(call->context), call->argv[2]);
    if (script != NULL)
        reply_bulk(call->reply, script->source);
    else
        reply_error(call->reply, "NOSCRIPT No matching script.");
}

static void cmd_script_flush(struct call *call)
{
    if (!has_flush_mode(call)) {
        reply_error(call->reply, "ERR SCRIPT FLUSH only support SYNC|ASYNC option");
        return;
    }
    cache_flush(cache_of(call->context));
    reply_ok(call->reply);
}

static void cmd_script_kill(struct call *call)
{
    run_kill(call, scripting_run(call->context), false);
}

static void cmd_script_debug(struct call *call)
{
    if (slice_is(call->argv[2], "no"))
        reply_ok(call->reply);
    else if (slice_is(call->argv[2], "yes") || slice_is(call->argv[2], "sync"))
        reply_error(call->reply, "ERR lapse has no Lua debugger");
    else
        reply_error(call->reply, "ERR Use SCRIPT DEBUG YES/SYNC/NO");
}

static const struct command script_subcommands[] = {
    {"load", cmd_script_load, 3, CMD_NO_SCRIPT | CMD_STALE, .syntax = "script",
     .summary = "Caches a script and returns its SHA1 digest."},
    {"exists", cmd_script_exists, -3, CMD_NO_SCRIPT, .syntax = "sha1 [sha1 ...]",
     .summary = "Tells which of the scripts are cached."},
    {"show", cmd_script_show, 3, CMD_NO_SCRIPT | CMD_STALE, .syntax = "sha1",
     .summary = "Gives the source of a cached script."},
    {"flush", cmd_script_flush, -2, CMD_NO_SCRIPT, .syntax = "[ASYNC|SYNC]",
     .summary = "Empties the script cache."},
    {"kill", cmd_script_kill, 2, CMD_NO_SCRIPT | CMD_BUSY | CMD_STALE,
     .summary = "Stops the running script, unless it has changed data."},
    {"debug", cmd_script_debug, 3, CMD_NO_SCRIPT, .syntax = "NO",
     .summary = "Accepts only NO: there is no debugger."},
    HELP_ROW,
    {0},
};

static const struct command rows[] = {
    {"eval",
     cmd_eval,
     -3,
     RUNS_SCRIPT,
     {COUNTED_KEYS(2, KEY_READ_WRITE)},
     "script numkeys " KEYS_AND_ARGUMENTS,
     "Runs a Lua script.",
     .flags_for = eval_flags},
    {"eval_ro",
     cmd_eval,
     -3,
     RUNS_SCRIPT_READ_ONLY,
     {COUNTED_KEYS(2, KEY_READ)},
     "script numkeys " KEYS_AND_ARGUMENTS,
     "Runs a Lua script that may only read.",
     .flags_for = eval_flags},
    {"evalsha",
     cmd_evalsha,
     -3,
     RUNS_SCRIPT,
     {COUNTED_KEYS(2, KEY_READ_WRITE)},
     "sha1 numkeys " KEYS_AND_ARGUMENTS,
     "Runs a cached script.",
     .flags_for = evalsha_flags},
    {"evalsha_ro",
     cmd_evalsha,
     -3,
     RUNS_SCRIPT_READ_ONLY,
     {COUNTED_KEYS(2, KEY_READ)},
     "sha1 numkeys " KEYS_AND_ARGUMENTS,
     "Runs a cached script that may only read.",
     .flags_for = evalsha_flags},
    {"script", NULL, -2, .summary = "Manages the script cache.", .subcommands = script_subcommands},
    {0},
};

const struct command_family script_commands = {&GROUP_SCRIPTING, rows};
