#include "node/scripting/scripting.h"

#include "node/scripting/commands.h"
#include "proto/memory.h"

struct scripting *scripting_create(struct script_host *host)
{
    struct scripting *scripting = memory_allocate(sizeof *scripting);
    cache_init(&scripting->cache, host);
    libraries_init(&scripting->libraries, host);
    command_table_add(host->commands, &script_commands, scripting);
    command_table_add(host->commands, &function_commands, scripting);
    return scripting;
}

void scripting_destroy(struct scripting *scripting)
{
    cache_flush(&scripting->cache);
    libraries_free(&scripting->libraries);
    free(scripting);
}

struct scripting_usage scripting_usage(struct scripting *scripting)
{
    const struct catalog *catalog = libraries_catalog(&scripting->libraries);
    const struct script_cache *cache = &scripting->cache;
    return (struct scripting_usage){
        .script_vm_bytes = cache->vm.used_bytes,
        .function_vm_bytes = scripting->libraries.vm.used_bytes,
        .script_count = cache->by_digest.count,
        .evicted_scripts = cache->evicted_count,
        .library_count = catalog->by_name.count,
        .function_count = catalog->functions.count,
    };
}

size_t scripting_cache_bytes(const struct scripting *scripting)
{
    return scripting->cache.bytes;
}

void scripting_reset_stats(struct scripting *scripting)
{
    scripting->cache.evicted_count = 0;
}

const struct slice *scripting_source_of(struct scripting *scripting, struct slice digest)
{
    const struct script *script = cache_find(&scripting->cache, digest);
    return script != NULL ? &script->source : NULL;
}

void scripting_remember(struct scripting *scripting, const struct call *call, struct slice source)
{
    struct reply unused = {0};
    struct call silent = *call;
    silent.reply = &unused;
    cache_add(&scripting->cache, &silent, source);
    buffer_free(&unused.bytes);
}
