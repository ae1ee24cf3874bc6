#include "node/scripting/cache.h"

#include "node/scripting/run/sandbox.h"
#include "node/scripting/run/shebang.h"
#include "node/store/table/index.h"
#include "proto/memory.h"

enum {
    EVICTABLE_MAX = 500,
    /* The compiled scripts count towards script-memory-limit, and must leave room to run one. */
    SHARE_OF_MEMORY_LIMIT = 8,
    SCRIPT_OVERHEAD_BYTES = 256,
};

void cache_init(struct script_cache *cache, struct script_host *host)
{
    *cache = (struct script_cache){.vm = {.host = host, .furnish = sandbox_furnish}};
    table_init(&cache->by_digest, host->heap, host->store->seed);
    table_init(&cache->by_source, host->heap, host->store->seed);
    TAILQ_INIT(&cache->pinned);
    TAILQ_INIT(&cache->evictable);
}

static size_t bytes_for(struct slice source)
{
    return source.len + SCRIPT_OVERHEAD_BYTES;
}

static void remove_first(struct script_cache *cache, struct script_list *list)
{
    struct script *script = TAILQ_FIRST(list);
    TAILQ_REMOVE(list, script, in_list);
    cache->evictable_count -= !script->is_pinned;
    cache->bytes -= bytes_for(script->source);
    cache->latest = NULL;
    vm_release(&cache->vm, script->program.handle);
    index_remove(&cache->by_digest, slice_of(script->digest));
    index_remove(&cache->by_source, script->source);
    free(script);
}

void cache_flush(struct script_cache *cache)
{
    vm_close(&cache->vm);
    while (cache->by_digest.count > 0)
        remove_first(cache, cache->evictable_count > 0 ? &cache->evictable : &cache->pinned);
}

struct script *cache_find(struct script_cache *cache, struct slice digest)
{
    if (digest.len != DIGEST_LEN)
        return NULL;
    if (cache->latest == NULL || memcmp(cache->latest->digest, digest.data, DIGEST_LEN) != 0)
        cache->latest = index_find_any_case(&cache->by_digest, digest);
    return cache->latest;
}

struct compilation {
    struct slice source;
    struct reply *reply;
    struct vm_handle *handle;
};

static void compile_task(struct vm *vm, void *context)
{
    const struct compilation *compilation = context;
    if (sandbox_compile(vm->lua, shebang_body(compilation->source), "@user_script"))
        *compilation->handle = vm_keep(vm->lua);
    else
        reply_errorf(compilation->reply, "ERR Error compiling script (new function): %s",
                     lua_tostring(vm->lua, -1));
}

static bool compile(struct vm *vm, struct call *call, struct slice source, struct vm_handle *handle)
{
    const char *failure =
        vm_perform(vm, compile_task, NULL, &(struct compilation){source, call->reply, handle});
    return failure != NULL ? call_fail(call, failure) : vm_holds(vm, *handle);
}

static bool read_flags(struct call *call, struct slice source, unsigned *flags)
{
    struct buffer error = {0};
    bool is_valid = shebang_script_flags(source, flags, &error);
    if (!is_valid)
        reply_errorf(call->reply, "ERR %s", error.data);
    buffer_free(&error);
    return is_valid;
}

static bool make_room(struct script_cache *cache, struct call *call, size_t bytes)
{
    size_t limit = call->host->config->script_memory_limit / SHARE_OF_MEMORY_LIMIT;
    while (bytes <= limit && cache->evictable_count > 0 &&
           (cache->evictable_count >= EVICTABLE_MAX || cache->bytes + bytes > limit)) {
        remove_first(cache, &cache->evictable);
        cache->evicted_count++;
    }
    return cache->bytes + bytes <= limit ||
           call_fail(call, "ERR The script does not fit the script cache, which takes an eighth of "
                           "script-memory-limit. Raise that, or run SCRIPT FLUSH.");
}

struct script *cache_add(struct script_cache *cache, struct call *call, struct slice source)
{
    struct script *script = index_find(&cache->by_source, source);
    if (script != NULL)
        return script;
    struct program program = {0};
    if (!read_flags(call, source, &program.flags) || !make_room(cache, call, bytes_for(source)) ||
        !compile(&cache->vm, call, source, &program.handle))
        return NULL;
    script = memory_zeroed(1, sizeof *script);
    digest_of(source, script->digest);
    /* Two sources with one digest: SHA-1 collisions can be made. */
    if (cache_find(cache, slice_of(script->digest)) != NULL) {
        vm_release(&cache->vm, program.handle);
        free(script);
        call_fail(call, "ERR Another script has the same SHA1 digest");
        return NULL;
    }
    script->program = program;
    script->program.name = script->digest;
    script->source = index_put(&cache->by_source, source, script);
    index_put(&cache->by_digest, slice_of(script->digest), script);
    TAILQ_INSERT_TAIL(&cache->evictable, script, in_list);
    cache->evictable_count++;
    cache->bytes += bytes_for(source);
    return script;
}

void cache_pin(struct script_cache *cache, struct script *script)
{
    if (script->is_pinned)
        return;
    script->is_pinned = true;
    TAILQ_REMOVE(&cache->evictable, script, in_list);
    cache->evictable_count--;
    TAILQ_INSERT_TAIL(&cache->pinned, script, in_list);
}

bool cache_prepare(struct script_cache *cache, struct call *call, struct script *script)
{
    if (!script->is_pinned) {
        TAILQ_REMOVE(&cache->evictable, script, in_list);
        TAILQ_INSERT_TAIL(&cache->evictable, script, in_list);
    }
    return vm_holds(&cache->vm, script->program.handle) ||
           compile(&cache->vm, call, script->source, &script->program.handle);
}
