#include "node/clients/client/client.h"
#include "node/scripting/commands.h"
#include "node/scripting/run/shebang.h"
#include "node/types/call/help.h"
#include "proto/glob.h"
#include "proto/memory.h"
#include "proto/rdb/read.h"
#include "proto/rdb/write.h"

static struct libraries *libraries_of(void *context)
{
    return &((struct scripting *)context)->libraries;
}

static void fail_with(struct call *call, struct buffer *error)
{
    reply_errorf(call->reply, "ERR %s", error->data);
    buffer_free(error);
}

static void cmd_fcall(struct call *call)
{
    struct libraries *libraries = libraries_of(call->context);
    struct buffer error = {0};
    const struct function *function = libraries_prepare_function(libraries, call->argv[1], &error);
    size_t key_count;
    if (function == NULL)
        fail_with(call, &error);
    else if (run_read_key_count(call, "ERR Bad number of keys provided", &key_count))
        run_program(&libraries->vm, call, &function->program, key_count);
}

static unsigned fcall_flags(void *context, const struct slice *argv, size_t argc, unsigned flags)
{
    (void)argc;
    const struct function *function =
        catalog_find_function(libraries_catalog(libraries_of(context)), argv[1]);
    /* A replica that is loading or stale says so, rather than that the function is missing. */
    return run_command_flags(flags, function != NULL ? function->program.flags : SCRIPT_NO_WRITES);
}

static void cmd_function_load(struct call *call)
{
    for (size_t i = 2; i + 1 < call->argc; i++) {
        if (!slice_is(call->argv[i], "replace")) {
            reply_errorf(call->reply, "ERR Unknown option given: %.*s",
                         SLICE_FORMAT(call->argv[i]));
            return;
        }
    }
    struct slice source = call->argv[call->argc - 1];
    enum install_policy policy = call->argc > 3 ? INSTALL_REPLACE : INSTALL_APPEND;
    struct buffer name = {0};
    struct buffer error = {0};
    if (shebang_library_name(source, &name, &error) &&
        libraries_install(libraries_of(call->context), &source, 1, policy, &error))
        reply_bulk(call->reply, buffer_slice(&name));
    else
        fail_with(call, &error);
    buffer_free(&name);
}

static void cmd_function_delete(struct call *call)
{
    if (libraries_delete(libraries_of(call->context), call->argv[2]))
        reply_ok(call->reply);
    else
        reply_error(call->reply, "ERR Library not found");
}

static void cmd_function_flush(struct call *call)
{
    if (!call_takes_at_most(call, 3))
        return;
    if (!has_flush_mode(call)) {
        reply_error(call->reply, "ERR FUNCTION FLUSH only supports SYNC|ASYNC option");
    } else {
        libraries_flush(libraries_of(call->context));
        reply_ok(call->reply);
    }
}

static void reply_function(struct reply *reply, const struct function *function)
{
    reply_map(reply, 3);
    reply_text(reply, "name");
    reply_text(reply, function->program.name);
    reply_text(reply, "description");
    if (function->description != NULL)
        reply_text(reply, function->description);
    else
        reply_null(reply);
    reply_text(reply, "flags");
    reply_set(reply, (size_t)__builtin_popcount(function->program.flags));
    for (unsigned bit = 0; bit < SCRIPT_NAMED_FLAG_COUNT; bit++) {
        if ((function->program.flags >> bit & 1) != 0)
            reply_status(reply, script_flag_names[bit]);
    }
}

static void reply_library(struct call *call, const struct library *library, bool with_code)
{
    struct reply *reply = call->reply;
    reply_map(reply, 3 + with_code);
    reply_text(reply, "library_name");
    reply_text(reply, library->name);
    reply_text(reply, "engine");
    reply_text(reply, "LUA");
    reply_text(reply, "functions");
    reply_array(reply, library->function_count);
    const struct function *function;
    STAILQ_FOREACH(function, &library->functions, in_library)
    reply_function(reply, function);
    if (with_code) {
        reply_text(reply, "library_code");
        reply_bulk(reply, libraries_source(libraries_of(call->context), slice_of(library->name)));
    }
}

static void cmd_function_list(struct call *call)
{
    bool with_code = false;
    const struct slice *pattern = NULL;
    for (size_t i = 2; i < call->argc; i++) {
        if (!with_code && slice_is(call->argv[i], "withcode")) {
            with_code = true;
        } else if (pattern != NULL || !slice_is(call->argv[i], "libraryname")) {
            reply_errorf(call->reply, "ERR Unknown argument %.*s", SLICE_FORMAT(call->argv[i]));
            return;
        } else if (++i == call->argc) {
            reply_error(call->reply, "ERR library name argument was not given");
            return;
        } else {
            pattern = &call->argv[i];
        }
    }
    size_t mark = call->reply->bytes.len;
    size_t count = 0;
    const struct catalog *catalog = libraries_catalog(libraries_of(call->context));
    const struct library *library;
    TAILQ_FOREACH (library, &catalog->libraries, in_catalog) {
        if (pattern == NULL || glob_match_any_case(*pattern, slice_of(library->name))) {
            reply_library(call, library, with_code);
            count++;
        }
    }
    reply_aggregate_at(call->reply, mark, AGGREGATE_ARRAY, count);
}

static void reply_run(struct call *call, const struct run *run)
{
    reply_map(call->reply, 3);
    reply_text(call->reply, "name");
    reply_text(call->reply, run->program->name);
    reply_text(call->reply, "command");
    reply_bulks(call->reply, run->call->argv, run->call->argc);
    reply_text(call->reply, "duration_ms");
    reply_integer(call->reply, (call->client->clients->state->now_us - run->started_us) / 1000);
}

static void cmd_function_stats(struct call *call)
{
    struct reply *reply = call->reply;
    const struct run *run = scripting_run(call->context);
    if (run != NULL && !run->program->is_function) {
        reply_error(reply, call->client->clients->state->busy);
        return;
    }
    reply_map(reply, 2);
    reply_text(reply, "running_script");
    if (run != NULL)
        reply_run(call, run);
    else
        reply_null(reply);
    const struct catalog *catalog = libraries_catalog(libraries_of(call->context));
    reply_text(reply, "engines");
    reply_map(reply, 1);
    reply_text(reply, "LUA");
    reply_map(reply, 2);
    reply_text(reply, "libraries_count");
    reply_integer(reply, (int64_t)catalog->by_name.count);
    reply_text(reply, "functions_count");
    reply_integer(reply, (int64_t)catalog->functions.count);
}

static void cmd_function_kill(struct call *call)
{
    run_kill(call, scripting_run(call->context), true);
}

static void dump_library(void *writer, struct entry *stored)
{
    rdb_write_function(writer, entry_value(stored));
}

static void cmd_function_dump(struct call *call)
{
    struct buffer payload = {0};
    struct rdb_writer writer = {.out = &payload, .version = RDB_VERSION_FUNCTIONS};
    table_each(&call->store->functions, dump_library, &writer);
    rdb_write_seal(&writer, 0);
    reply_bulk(call->reply, buffer_slice(&payload));
    buffer_free(&payload);
}

static const char *keep_source(void *sources, struct slice source)
{
    *BUFFER_PUSH((struct buffer *)sources, struct slice) =
        (struct slice){memory_copy_text(source), source.len};
    return NULL;
}

static void restore(struct call *call, struct rdb_payload payload, enum install_policy policy)
{
    struct buffer kept = {0};
    const char *problem = rdb_read_functions(payload, keep_source, &kept);
    const struct slice *sources = BUFFER_ITEMS(&kept, struct slice);
    size_t count = BUFFER_COUNT(&kept, struct slice);
    struct buffer error = {0};
    if (problem != NULL)
        reply_errorf(call->reply, "ERR Bad payload: %s", problem);
    else if (libraries_install(libraries_of(call->context), sources, count, policy, &error))
        reply_ok(call->reply);
    else
        fail_with(call, &error);
    for (size_t i = 0; i < count; i++)
        free((char *)sources[i].data);
    buffer_free(&kept);
}

static void cmd_function_restore(struct call *call)
{
    static const char *const policies[] = {
        [INSTALL_APPEND] = "append", [INSTALL_REPLACE] = "replace", [INSTALL_FLUSH] = "flush"};
    size_t policy = INSTALL_APPEND;
    while (call->argc == 4 && policy < COUNT_OF(policies) &&
           !slice_is(call->argv[3], policies[policy]))
        policy++;
    struct rdb_payload payload;
    if (call->argc > 4)
        call_fail_subcommand(call);
    else if (policy == COUNT_OF(policies))
        reply_error(call->reply, "ERR Wrong restore policy given, value should be either FLUSH, "
                                 "APPEND or REPLACE.");
    else if (!rdb_open_payload(call->argv[2], &payload))
        reply_error(call->reply, "ERR DUMP payload version or checksum are wrong");
    else
        restore(call, payload, (enum install_policy)policy);
}

static const struct command function_subcommands[] = {
    {"load", cmd_function_load, -3, CMD_NO_SCRIPT | CMD_WRITE | CMD_GROWS,
     .syntax = "[REPLACE] function-code", .summary = "Stores a library of functions."},
    {"delete", cmd_function_delete, 3, CMD_NO_SCRIPT | CMD_WRITE, .syntax = "library-name",
     .summary = "Removes a library."},
    {"flush", cmd_function_flush, -2, CMD_NO_SCRIPT | CMD_WRITE, .syntax = "[ASYNC|SYNC]",
     .summary = "Removes every library."},
    {"list", cmd_function_list, -2, CMD_NO_SCRIPT | CMD_MAY_READ,
     .syntax = "[LIBRARYNAME pattern] [WITHCODE]",
     .summary = "Describes the libraries and their functions."},
    {"stats", cmd_function_stats, 2, CMD_NO_SCRIPT | CMD_BUSY,
     .summary = "Shows the running function, and counts all."},
    {"kill", cmd_function_kill, 2, CMD_NO_SCRIPT | CMD_BUSY | CMD_STALE,
     .summary = "Stops the running function, unless it has changed data."},
    {"dump", cmd_function_dump, 2, CMD_NO_SCRIPT | CMD_MAY_READ,
     .summary = "Serializes every library."},
    {"restore", cmd_function_restore, -3, CMD_NO_SCRIPT | CMD_WRITE | CMD_GROWS,
     .syntax = "serialized-value [FLUSH|APPEND|REPLACE]",
     .summary = "Stores the libraries of a dump, all or none."},
    HELP_ROW,
    {0},
};

static const struct command rows[] = {
    {"fcall",
     cmd_fcall,
     -3,
     RUNS_SCRIPT,
     {COUNTED_KEYS(2, KEY_READ_WRITE)},
     "function numkeys " KEYS_AND_ARGUMENTS,
     "Runs a function.",
     .flags_for = fcall_flags},
    {"fcall_ro",
     cmd_fcall,
     -3,
     RUNS_SCRIPT_READ_ONLY,
     {COUNTED_KEYS(2, KEY_READ)},
     "function numkeys " KEYS_AND_ARGUMENTS,
     "Runs a function that only reads.",
     .flags_for = fcall_flags},
    {"function", NULL, -2, .summary = "Manages libraries of functions.",
     .subcommands = function_subcommands},
    {0},
};

const struct command_family function_commands = {&GROUP_SCRIPTING, rows};
