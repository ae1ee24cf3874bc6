/* What the handlers of the two families share. Their context is a struct scripting. */
#pragma once

#include "node/scripting/cache.h"
#include "node/scripting/functions/libraries.h"

struct scripting {
    struct script_cache cache;
    struct libraries libraries;
};

enum {
    RUNS_SCRIPT = CMD_NO_SCRIPT | CMD_STALE | CMD_MAY_READ | CMD_MAY_REPLICATE,
    RUNS_SCRIPT_READ_ONLY = CMD_NO_SCRIPT | CMD_STALE | CMD_MAY_READ | CMD_READ,
};

#define KEYS_AND_ARGUMENTS "[key [key ...]] [arg [arg ...]]"

extern const struct command_family script_commands, function_commands;

/* NULL if nothing is running. */
static inline struct run *scripting_run(const struct scripting *scripting)
{
    return scripting->cache.vm.run != NULL ? scripting->cache.vm.run : scripting->libraries.vm.run;
}

/* Whether a FLUSH subcommand has no argument, SYNC or ASYNC. */
static inline bool has_flush_mode(const struct call *call)
{
    return call->argc == 2 || (call->argc == 3 && (slice_is(call->argv[2], "sync") ||
                                                   slice_is(call->argv[2], "async")));
}
