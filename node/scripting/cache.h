/* The scripts of EVAL and SCRIPT LOAD. */
#pragma once

#include "node/scripting/run/digest.h"
#include "node/scripting/run/run.h"

#include <sys/queue.h>

struct script {
    struct program program;
    struct slice source;
    bool is_pinned; /* by SCRIPT LOAD, so that it is never evicted */
    TAILQ_ENTRY(script) in_list;
    char digest[DIGEST_LEN + 1];
};

TAILQ_HEAD(script_list, script);

struct script_cache {
    struct vm vm;
    struct table by_digest;
    struct table by_source;
    struct script_list pinned;
    struct script_list evictable; /* least recently used first */
    size_t evictable_count;
    struct script *latest;
    size_t bytes;
    uint64_t evicted_count;
};

void cache_init(struct script_cache *cache, struct script_host *host);
/* Frees all. It can be used again. */
void cache_flush(struct script_cache *cache);

/* NULL if it is not there. */
struct script *cache_find(struct script_cache *cache, struct slice digest);
/* Finds or adds the script. NULL if it has replied with an error. */
struct script *cache_add(struct script_cache *cache, struct call *call, struct slice source);
void cache_pin(struct script_cache *cache, struct script *script);
/* Counts as a use, and has the vm hold the script. False if it has replied with an error. */
bool cache_prepare(struct script_cache *cache, struct call *call, struct script *script);
