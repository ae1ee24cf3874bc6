#include "node/engine/memory/limit.h"

#include "node/clients/keys/transaction.h"

#include <sys/param.h>

enum {
    /* Beyond a few thousand keys, eviction goes on in slices, and lets others be served. */
    STEPS_PER_WRITE_MAX = 128,
    MANY_ARGUMENTS = 256,
};

static size_t used_bytes(const struct memory_limit *limit)
{
    return eviction_counted_bytes(limit->store);
}

static size_t limit_bytes(const struct memory_limit *limit)
{
    size_t bytes = limit->clients->config->maxmemory.bytes;
    return bytes > 0 ? bytes : SIZE_MAX;
}

size_t memory_limit_excess_bytes(const struct memory_limit *limit)
{
    return used_bytes(limit) - MIN(used_bytes(limit), limit_bytes(limit));
}

static void tolerate_present_use(struct memory_limit *limit)
{
    limit->tolerated_bytes = MAX(limit_bytes(limit), used_bytes(limit));
}

static bool may_evict(const struct memory_limit *limit)
{
    return limit->clients->state->may_write && !limit->store->loading;
}

/* What a write is taken to add. Where it adds more, the next one makes up for that. */
static inline size_t request_bytes(const struct call *call)
{
    size_t bytes = call->argc > MANY_ARGUMENTS
                       ? call->command->group->argument_overhead_bytes * call->argc
                       : 0;
    for (size_t i = 0; i < call->argc; i++)
        bytes += call->argv[i].len;
    bool is_exec = (call->command->flags & CMD_NOT_QUEUED) != 0;
    return is_exec ? call->client->transaction.queue.bytes.len : bytes;
}

static bool has_wrong_type(struct call *call)
{
    enum value_type type = call->command->group->type;
    /* A command with further keys may replace its first, as a string's command does. */
    const struct key_range *keys = call->command->row->keys;
    if (type == TYPE_PLAIN || keys[0].last != 1 || keys[1].first != 0)
        return false;
    const struct entry *entry = key_find(call->store, call->database, call->argv[1]).entry;
    return entry != NULL && entry->type != type;
}

static bool would_store(struct call *call)
{
    const struct command *row = call->command->row;
    size_t mark = call->reply->bytes.len;
    bool stores = !has_wrong_type(call) && (row->would_store == NULL || row->would_store(call));
    call->reply->bytes.len = mark;
    return stores;
}

/* False if nothing is left that may go. */
static bool evict_some(struct memory_limit *limit, size_t goal_bytes)
{
    enum eviction_outcome outcome = eviction_step(&limit->evictor, goal_bytes);
    expired_stream_write(limit->expired_stream);
    return outcome == EVICTION_FREED;
}

static size_t allowed_bytes_for(const struct memory_limit *limit, bool is_large)
{
    size_t bytes = MAX(limit->tolerated_bytes, is_large ? 0 : limit->overdrawn_bytes);
    bool is_catching_up =
        bytes > limit_bytes(limit) && eviction_candidate_count(&limit->evictor) > 0;
    return is_catching_up ? bytes : limit_bytes(limit);
}

/* Evicts only for what earlier writes have stored. For this one it frees only dead data, which
 * cannot be weighed, and then judges whether evicting could make up for the rest. */
static enum verdict find_room(struct memory_limit *limit, size_t bytes)
{
    size_t allowed_bytes = allowed_bytes_for(limit, bytes >= LARGE_WRITE_BYTES);
    for (size_t steps = 0; used_bytes(limit) + bytes > allowed_bytes; steps++) {
        if (used_bytes(limit) <= allowed_bytes && !eviction_has_dead_data(limit->store))
            return eviction_can_free(&limit->evictor, used_bytes(limit) + bytes - allowed_bytes)
                       ? VERDICT_RUN
                       : VERDICT_REFUSE;
        if (steps == STEPS_PER_WRITE_MAX) {
            limit->awaited_bytes = MAX(limit->awaited_bytes, MAX(bytes, 1));
            return VERDICT_PARK;
        }
        if (!evict_some(limit, allowed_bytes))
            return VERDICT_REFUSE;
    }
    return VERDICT_RUN;
}

/* Its writer's next command waits for the slices, and other clients' small writes do not. */
static void overdraw(struct memory_limit *limit, struct client *writer)
{
    limit->overdrawn_bytes = used_bytes(limit);
    limit->awaited_bytes = MAX(limit->awaited_bytes, 1);
    client_park(writer);
}

void memory_limit_evict_for_write(struct memory_limit *limit, struct client *client)
{
    limit->evicts_after_write = false;
    size_t allowed_bytes = allowed_bytes_for(limit, limit->owes_for_large_write);
    for (size_t steps = 0; may_evict(limit) && used_bytes(limit) > allowed_bytes; steps++) {
        if (steps == STEPS_PER_WRITE_MAX && limit->owes_for_large_write)
            overdraw(limit, client);
        if (steps == STEPS_PER_WRITE_MAX || !evict_some(limit, allowed_bytes))
            return;
    }
}

static void spare_key(void *evictor, struct slice key, enum key_access access)
{
    (void)access;
    eviction_spare(evictor, key);
}

/* What a write has just stored must not be what goes to make room for it. */
static void plan_eviction(struct memory_limit *limit, struct call *call, size_t bytes)
{
    limit->evicts_after_write = true;
    limit->owes_for_large_write = bytes >= LARGE_WRITE_BYTES;
    if (limit->overdrawn_bytes > 0 && !limit->owes_for_large_write)
        return;
    limit->overdrawn_bytes = 0;
    eviction_spare_none(&limit->evictor);
    transaction_each_key(call, spare_key, &limit->evictor);
}

/* No key vanishes under a script, and one that has begun to write is never left half done. */
static enum verdict judge_in_script(const struct memory_limit *limit)
{
    bool can_stop =
        limit->is_undeclared_script && limit->store->change_count == limit->first_change_count;
    return can_stop && eviction_candidate_count(&limit->evictor) == 0 ? VERDICT_REFUSE
                                                                      : VERDICT_RUN;
}

static __attribute__((noinline)) enum verdict
admit_when_full(struct memory_limit *limit, struct call *call, unsigned flags, size_t bytes)
{
    if (!may_evict(limit))
        return VERDICT_RUN;
    if ((flags & CMD_GROWS) == 0) {
        bool must_wait = limit->is_undeclared_script && call->origin != ORIGIN_SCRIPT &&
                         find_room(limit, 0) == VERDICT_PARK;
        return must_wait ? VERDICT_PARK : VERDICT_RUN;
    }
    if (!call_fits_maxmemory(call, bytes))
        return VERDICT_REFUSE;
    if (call->origin == ORIGIN_SCRIPT) {
        enum verdict verdict = judge_in_script(limit);
        if (verdict == VERDICT_REFUSE)
            call_fail(call, ERR_OOM);
        return verdict;
    }
    bytes += bytes / 16;
    enum verdict verdict = find_room(limit, bytes);
    if (verdict == VERDICT_REFUSE && bytes >= LARGE_WRITE_BYTES && !would_store(call))
        verdict = find_room(limit, 0);
    if (verdict == VERDICT_RUN)
        plan_eviction(limit, call, bytes);
    else if (verdict == VERDICT_REFUSE)
        call_fail(call, ERR_OOM);
    return verdict;
}

enum verdict memory_limit_admit(struct memory_limit *limit, struct call *call, unsigned flags)
{
    bool is_outermost = call->origin != ORIGIN_SCRIPT;
    if (is_outermost)
        limit->is_undeclared_script =
            (flags & CMD_MAY_REPLICATE) != 0 && call->command->group != &GROUP_PUBSUB;
    /* With a margin, for the rounding of a large value's size. */
    size_t bytes = request_bytes(call);
    enum verdict verdict = used_bytes(limit) + bytes + bytes / 8 <= limit_bytes(limit)
                               ? VERDICT_RUN
                               : admit_when_full(limit, call, flags, bytes);
    if (is_outermost)
        limit->first_change_count = limit->store->change_count;
    return verdict;
}

bool memory_limit_step(struct memory_limit *limit)
{
    if (!may_evict(limit) || limit->tolerated_bytes > used_bytes(limit))
        tolerate_present_use(limit);
    limit->overdrawn_bytes = MIN(limit->overdrawn_bytes, used_bytes(limit));
    bool wants_room = used_bytes(limit) > limit_bytes(limit) ||
                      (used_bytes(limit) + limit->awaited_bytes > limit_bytes(limit) &&
                       eviction_has_dead_data(limit->store));
    if (wants_room && may_evict(limit) && evict_some(limit, limit_bytes(limit)))
        return true;
    limit->overdrawn_bytes = 0;
    if (limit->awaited_bytes > 0)
        clients_unpark(limit->clients);
    limit->awaited_bytes = 0;
    return false;
}

static bool read_settings(void *context, struct buffer *error)
{
    (void)error;
    struct memory_limit *limit = context;
    const struct config *config = limit->clients->config;
    eviction_set_policy(&limit->evictor,
                        config->import_mode ? POLICY_NOEVICTION : config->maxmemory_policy);
    tolerate_present_use(limit);
    limit->guarded_flags = config->maxmemory.bytes > 0 ? CMD_WRITE | CMD_MAY_REPLICATE : 0;
    return true;
}

void memory_limit_init(struct memory_limit *limit, struct clients *clients,
                       struct expiry_notes *expired_stream, struct config *config)
{
    *limit = (struct memory_limit){
        .store = clients->store,
        .clients = clients,
        .expired_stream = expired_stream,
        .evictor = {.store = clients->store, .kept_name = &config->expired_stream.key},
    };
    config_listen(config, "maxmemory maxmemory-policy import-mode", read_settings, limit);
    read_settings(limit, NULL);
}

void memory_limit_free(struct memory_limit *limit)
{
    eviction_free(&limit->evictor);
}
