#include "node/engine/commands/dispatch.h"

#include "node/clients/client/output.h"
#include "node/clients/keys/blocking.h"
#include "node/clients/keys/transaction.h"
#include "node/engine/commands/admission.h"
#include "node/engine/commands/execution.h"
#include "node/engine/replies/held.h"
#include "node/types/call/lookahead.h"

enum {
    WINDOW_REQUESTS_MAX = 2 * PREFETCH_WINDOW
};

static inline struct call client_call(struct engine *engine, struct client *client,
                                      struct served_command *command, const struct slice *argv,
                                      size_t argc)
{
    return (struct call){
        .argv = argv,
        .argc = argc,
        .reply = &client->reply,
        .store = engine->store,
        .database = client->database,
        .client = client,
        .engine = engine,
        .host = &engine->call_host,
        .no_touch = client->no_touch,
        .command = command,
    };
}

/* Runs a command, transaction or script: what a replica gets as one. */
static inline void run_unit(struct call *call, unsigned flags)
{
    struct engine *engine = call->engine;
    struct client *client = call->client;
    struct client *interrupted = engine->clients.current;
    uint64_t reply_position = client_output_position(client);
    uint64_t change_count = engine->store->change_count;
    uint64_t write_count = engine->write_count;
    engine->clients.current = client;
    execution_run(call);
    engine->clients.current = interrupted;
    if (engine->rule_is_stale)
        engine_refresh(engine);

    /* A read that deletes an expired key is no write of the client's. */
    bool has_changed = engine->store->change_count != change_count &&
                       (flags & (CMD_WRITE | CMD_MAY_REPLICATE)) != 0;
    if (!has_changed && engine->write_count == write_count)
        return;
    if (call->command->group != &GROUP_PUBSUB)
        client->written_change_count = engine->store->change_count;
    hold_after_write(&engine->confirmations, client, reply_position);
    redis_feeder_end_unit(&engine->redis_feeder);
    if (engine->memory_limit.evicts_after_write)
        memory_limit_evict_for_write(&engine->memory_limit, client);
}

static void apply_reply_mode(const struct call *call, size_t mark)
{
    struct client *client = call->client;
    struct buffer *output = &client->reply.bytes;
    /* What confirms a subscription is a message, and no reply. */
    bool is_message = output->len > mark && output->data[mark] != '-' &&
                      call->command->group == &GROUP_PUBSUB &&
                      (call->command->flags & CMD_SUBSCRIBED) != 0 && !client->transaction.open;
    /* A command that waits is muted when it replies. */
    if (client->wait == NULL)
        client_mute_reply(client, is_message ? output->len : mark);
}

static inline __attribute__((always_inline)) void finish_reply(struct client *client)
{
    if (client->deferred_pushes.bytes.len > 0)
        client_send_deferred_pushes(client);
    client_replied(client);
}

static __attribute__((noinline)) bool forward(struct call *call)
{
    call->client->last_command = call->command;
    call->client->command_count++;
    call->engine->forward(call);
    return true;
}

/* For a client that is not ready. False if the request is left for later. */
static __attribute__((noinline)) bool join_burst(struct engine *engine, struct client *client,
                                                 struct served_command *command,
                                                 const struct slice *argv, size_t argc)
{
    if (client->state != CLIENT_FORWARDING || !client->burst_is_open)
        return false;
    struct call call = client_call(engine, client, command, argv, argc);
    client->burst_is_open = admission_joins_burst(&call);
    return client->burst_is_open && forward(&call);
}

/* False if the client is parked. */
static inline __attribute__((always_inline)) bool serve(struct engine *engine,
                                                        struct client *client,
                                                        struct served_command *command,
                                                        const struct slice *argv, size_t argc)
{
    struct call call = client_call(engine, client, command, argv, argc);
    size_t mark = client->reply.bytes.len;
    unsigned flags = 0;
    client->last_command = command;
    client->active_at_us = engine->state.now_us;

    enum verdict verdict = admission_check(&call, &flags);
    if (verdict >= VERDICT_PARK) {
        if (verdict == VERDICT_FORWARD)
            return forward(&call);
        client_park(client);
        return false;
    }
    if (verdict == VERDICT_RUN && client->transaction.open && (flags & CMD_NOT_QUEUED) == 0) {
        transaction_add(client, command, flags, argv, argc);
        buffer_append(&client->reply.bytes, SLICE("+QUEUED\r\n"));
    } else if (verdict == VERDICT_RUN) {
        run_unit(&call, flags);
    }
    client->command_count++;
    if (client->reply_mode != REPLY_ON)
        apply_reply_mode(&call, mark);
    finish_reply(client);
    client_throttle_if_behind(client);
    if (dispatch_has_blocked_to_serve(engine))
        dispatch_blocked(engine);
    return true;
}

struct window {
    struct served_command *commands[WINDOW_REQUESTS_MAX];
    const struct table_guess *first_guesses[WINDOW_REQUESTS_MAX];
    struct table_guess guesses[LOOKAHEAD_KEYS_MAX + 1];
};

/* Looks up the commands of the next few requests and prefetches their keys. Returns how many. */
static __attribute__((noinline)) size_t prepare_window(struct engine *engine,
                                                       const struct request *requests, size_t count,
                                                       struct window *window)
{
    struct lookahead ahead;
    ahead.count = 0;
    size_t taken = 0;
    for (; taken < count && taken < WINDOW_REQUESTS_MAX && !lookahead_is_full(&ahead); taken++) {
        const struct request *request = &requests[taken];
        struct served_command *command =
            request->argc > 0 ? command_resolve(&engine->commands, request->argv, request->argc)
                              : NULL;
        window->commands[taken] = command;
        window->first_guesses[taken] = &window->guesses[ahead.count];
        if (command != NULL)
            lookahead_add(&ahead, command->row, request->client->database, request->argv,
                          request->argc);
    }
    /* A lone lookup has nothing to overlap with. */
    window->guesses[0] = window->guesses[1] = NO_GUESS;
    if (ahead.count > 1)
        store_guess(engine->store, ahead.hints, ahead.count, window->guesses);
    return taken;
}

static __attribute__((noinline)) void
log_request(struct engine *engine, const struct request *request, struct served_command *command)
{
    if (command == NULL || request->client->state == CLIENT_PARKED)
        return;
    struct call call = client_call(engine, request->client, command, request->argv, request->argc);
    call_log_add(&engine->call_logs[LOG_LARGE_REQUEST], &call, (int64_t)request->wire_len);
}

/* A write must not depend on whether its client reads. */
static __attribute__((noinline)) bool
only_reads_follow(struct engine *engine, const struct request *requests, size_t count)
{
    size_t at = 1;
    for (; at < count && requests[at].client == requests->client; at++) {
        const struct served_command *command =
            requests[at].argc > 0
                ? command_resolve(&engine->commands, requests[at].argv, requests[at].argc)
                : NULL;
        if (command != NULL &&
            (command->flags & (CMD_WRITE | CMD_MAY_REPLICATE | CMD_ADMIN | CMD_NOT_QUEUED)) != 0)
            return false;
    }
    return at > 1;
}

/* False if the batch is abandoned. */
static inline bool serve_window(struct engine *engine, const struct request *requests, size_t count,
                                const struct window *window, size_t window_count)
{
    struct store *store = engine->store;
    store->guessed_moves = store->entry_moves;
    engine->time_is_stale = true;
    for (size_t i = 0; i < window_count; i++) {
        const struct request *request = &requests[i];
        struct served_command *command = window->commands[i];
        struct client *client = request->client;
        if (client->state != CLIENT_READY) {
            if (join_burst(engine, client, command, request->argv, request->argc))
                client->consumed_len += request->wire_len;
            continue;
        }
        if (engine->time_is_stale)
            engine_read_time(engine);
        store->guess = window->first_guesses[i];
        client->consumed_len += request->wire_len;
        uint64_t mark = client_output_position(client);
        if (request->argc > 0 && !serve(engine, client, command, request->argv, request->argc))
            client->consumed_len -= request->wire_len;
        if (engine->batch_abandoned)
            return false;
        if (client_wants_pacing(client, mark) && only_reads_follow(engine, request, count - i))
            client_pace(client);
        if (request->wire_len > engine->unlogged_request_len)
            log_request(engine, request, command);
    }
    return true;
}

void dispatch_requests(struct engine *engine, const struct request *requests, size_t count)
{
    engine->batch_abandoned = false;
    while (count > 0) {
        struct window window;
        size_t taken = prepare_window(engine, requests, count, &window);
        bool goes_on = serve_window(engine, requests, count, &window, taken);
        store_forget_guesses(engine->store);
        if (!goes_on)
            return;
        requests += taken;
        count -= taken;
    }
}

bool dispatch_one(struct engine *engine, struct client *client, const struct slice *argv,
                  size_t argc)
{
    struct served_command *command = command_resolve(&engine->commands, argv, argc);
    client->consumed_before_len++;
    if (client->state == CLIENT_READY ? serve(engine, client, command, argv, argc)
                                      : join_burst(engine, client, command, argv, argc))
        return true;
    client->consumed_before_len--;
    return false;
}

bool dispatch_again(struct engine *engine, struct client *client, struct served_command *command,
                    const struct slice *argv, size_t argc)
{
    struct call call = client_call(engine, client, command, argv, argc);
    size_t mark = client->reply.bytes.len;
    unsigned flags = 0;
    call.is_repeat = true;
    enum verdict verdict = admission_check(&call, &flags);
    if (verdict == VERDICT_PARK)
        return false;
    if (verdict == VERDICT_RUN)
        run_unit(&call, flags);
    if (client->reply.bytes.len > mark)
        client_mute_reply(client, mark);
    finish_reply(client);
    return true;
}

static void try_again(struct engine *engine, struct client *client)
{
    struct blocked *blocked = blocked_of(client);
    const struct queued_command *queued =
        BUFFER_ITEMS(&blocked->command.commands, struct queued_command);
    blocked->blocked_again = false;
    if (!dispatch_again(engine, client, queued->command, queue_arguments(&blocked->command),
                        queued->argc))
        engine->blocking.has_parked = true;
    else if (!blocked->blocked_again)
        wait_cancel(client);
}

static void serve_key(struct engine *engine, struct slice key)
{
    struct topic *topic = topics_find(&engine->blocking.awaited_keys, key);
    if (topic == NULL)
        return;
    topic->is_ready = false;
    /* A client that is served takes only its own interests away. */
    struct interest *next;
    const struct entry *entry = NULL;
    unsigned looked_in = UINT32_MAX;
    for (struct interest *each = TAILQ_FIRST(&topic->interests.items); each != NULL; each = next) {
        next = TAILQ_NEXT(each, in_topic);
        if (each->client->state != CLIENT_WAITING)
            continue;
        if (looked_in != each->database)
            entry = key_find(engine->store, each->database, key).entry;
        looked_in = each->database;
        const struct block *block = &blocked_of(each->client)->block;
        if (block->wakes_when_gone || (entry != NULL && entry->type == block->type)) {
            try_again(engine, each->client);
            looked_in = UINT32_MAX;
        }
    }
}

void dispatch_blocked(struct engine *engine)
{
    if (engine->clients.has_unparked) {
        engine->clients.has_unparked = false;
        blocking_unpark(&engine->blocking);
    }
    /* Serving one client can make more keys ready. */
    while (engine->blocking.ready_keys.len > 0 && engine->state.busy == NULL) {
        struct buffer ready = engine->blocking.ready_keys;
        engine->blocking.ready_keys = (struct buffer){0};
        for (size_t at = 0; at < ready.len;) {
            struct slice key = {.data = ready.data + at + sizeof key.len};
            memcpy(&key.len, ready.data + at, sizeof key.len);
            serve_key(engine, key);
            expired_stream_write(&engine->expired_stream);
            at += sizeof key.len + key.len;
        }
        buffer_free(&ready);
    }
}

static inline void run_nested(struct call *call)
{
    unsigned flags = 0;
    if (admission_check(call, &flags) == VERDICT_RUN)
        execution_run(call);
}

bool dispatch_from_script(struct call *call)
{
    run_nested(call);
    return call->engine->time_is_stale;
}

static void prefetch_queued(const struct call *exec, const struct queued_command **next,
                            const struct queued_command *end, const struct slice *argv)
{
    struct lookahead ahead;
    ahead.count = 0;
    for (; *next < end && !lookahead_is_full(&ahead); ++*next) {
        lookahead_add(&ahead, (*next)->command->row, exec->client->database, argv, (*next)->argc);
        argv += (*next)->argc;
    }
    lookahead_prefetch(&ahead, exec->store);
}

void dispatch_queue(struct call *exec, struct command_queue *queue)
{
    size_t count = queue_count(queue);
    if (count == 0)
        return;
    const struct slice *argv = queue_arguments(queue);
    const struct queued_command *queued = BUFFER_ITEMS(&queue->commands, struct queued_command);
    const struct queued_command *end = queued + count;
    /* The keys of a short transaction were prefetched as its commands arrived. */
    const struct queued_command *prefetched = count > PREFETCH_WINDOW ? queued : end;
    for (; queued < end; queued++) {
        if (queued == prefetched)
            prefetch_queued(exec, &prefetched, end, argv);
        struct call call =
            client_call(exec->engine, exec->client, queued->command, argv, queued->argc);
        call.origin = ORIGIN_TRANSACTION;
        size_t mark = call.reply->bytes.len;
        run_nested(&call);
        if (call_reply_is_too_long(&call))
            call.reply->bytes.len = mark;
        argv += queued->argc;
    }
}
