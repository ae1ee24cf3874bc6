/* Lua scripts and functions. docs/scripting.md describes them. */
#pragma once

#include "node/scripting/host.h"

struct scripting;

struct scripting_usage {
    size_t script_vm_bytes;
    size_t function_vm_bytes;
    size_t script_count;
    uint64_t evicted_scripts;
    size_t library_count;
    size_t function_count;
};

/* Adds its commands to the host, and must be destroyed before it. */
struct scripting *scripting_create(struct script_host *host);
void scripting_destroy(struct scripting *scripting);

struct scripting_usage scripting_usage(struct scripting *scripting);
size_t scripting_cache_bytes(const struct scripting *scripting);
void scripting_reset_stats(struct scripting *scripting);

/* Of a cached script, or NULL. */
const struct slice *scripting_source_of(struct scripting *scripting, struct slice digest);
/* Caches a script that runs elsewhere, if it compiles. Replies nothing. */
void scripting_remember(struct scripting *scripting, const struct call *call, struct slice source);
