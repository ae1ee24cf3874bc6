#include "node/clients/dispatch.h"

#include "node/clients/admission.h"
#include "node/clients/blocking.h"
#include "node/clients/execution.h"
#include "node/clients/transaction.h"
#include "node/types/call/lookahead.h"

enum {
    WINDOW_REQUESTS_MAX = 2 * PREFETCH_WINDOW
};

static inline struct call client_call(struct client *client, struct served_command *command,
                                      const struct slice *argv, size_t argc)
{
    return (struct call){
        .argv = argv,
        .argc = argc,
        .reply = &client->reply,
        .store = client->hub->store,
        .database = client->database,
        .client = client,
        .hub = client->hub,
        .host = &client->hub->call_host,
        .no_touch = client->no_touch,
        .command = command,
    };
}

/* Runs a command, transaction or script: what a replica gets as one. */
static inline void run_unit(struct call *call, unsigned flags)
{
    struct hub *hub = call->hub;
    struct client *client = call->client;
    struct client *interrupted = hub->current;
    uint64_t reply_position = client_output_position(client);
    uint64_t change_count = hub->store->change_count;
    uint64_t write_count = hub->write_count;
    hub->current = client;
    execution_run(call);
    hub->current = interrupted;

    /* A read that deletes an expired key is no write of the client's. */
    bool has_changed =
        hub->store->change_count != change_count && (flags & (CMD_WRITE | CMD_MAY_REPLICATE)) != 0;
    if (!has_changed && hub->write_count == write_count)
        return;
    if (call->command->group != &GROUP_PUBSUB)
        client->written_change_count = hub->store->change_count;
    for (const struct gate *gate = hub->gates; gate != NULL; gate = gate->next) {
        if (gate->after_write != NULL)
            gate->after_write(gate->context, client, reply_position);
    }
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

static inline void finish_reply(struct client *client)
{
    if (client->deferred_pushes.bytes.len > 0)
        client_send_deferred_pushes(client);
    client_replied(client);
}

/* False if the client is parked. */
static inline bool serve(struct client *client, struct served_command *command,
                         const struct slice *argv, size_t argc)
{
    struct hub *hub = client->hub;
    struct call call = client_call(client, command, argv, argc);
    size_t mark = client->reply.bytes.len;
    unsigned flags = 0;
    client->last_command = command;
    client->active_at_us = hub->now_us;

    enum verdict verdict = admission_check_request(&call, &flags);
    if (verdict == VERDICT_PARK) {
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
    if (hub->ready_keys.len > 0)
        blocking_serve(hub);
    return true;
}

/* Looks up the commands of the next few requests and prefetches their keys. Returns how many. */
static size_t prepare_window(struct hub *hub, const struct request *requests, size_t count,
                             struct served_command **commands)
{
    struct lookahead ahead;
    ahead.count = 0;
    size_t taken = 0;
    for (; taken < count && taken < WINDOW_REQUESTS_MAX && !lookahead_is_full(&ahead); taken++) {
        const struct request *request = &requests[taken];
        commands[taken] = request->argc > 0
                              ? command_resolve(&hub->commands, request->argv, request->argc)
                              : NULL;
        if (commands[taken] != NULL)
            lookahead_add(&ahead, commands[taken]->row, request->client->database, request->argv,
                          request->argc);
    }
    lookahead_prefetch(&ahead, hub->store);
    return taken;
}

static void refresh_time(struct hub *hub)
{
    hub->time_is_stale = false;
    if (hub->host.set_time != NULL && hub->busy == NULL)
        hub->host.set_time(hub->host.context);
}

void dispatch_requests(struct hub *hub, const struct request *requests, size_t count)
{
    hub->batch_abandoned = false;
    while (count > 0) {
        struct served_command *commands[WINDOW_REQUESTS_MAX];
        size_t window = prepare_window(hub, requests, count, commands);
        hub->time_is_stale = true;
        for (size_t i = 0; i < window; i++) {
            const struct request *request = &requests[i];
            struct client *client = request->client;
            if (client->state != CLIENT_READY)
                continue;
            if (hub->time_is_stale)
                refresh_time(hub);
            if (request->argc == 0 || serve(client, commands[i], request->argv, request->argc))
                client->consumed_len += request->wire_len;
            if (hub->batch_abandoned)
                return;
        }
        requests += window;
        count -= window;
    }
}

bool dispatch_one(struct client *client, const struct slice *argv, size_t argc)
{
    return client->state == CLIENT_READY &&
           serve(client, command_resolve(&client->hub->commands, argv, argc), argv, argc);
}

bool dispatch_again(struct client *client, struct served_command *command, const struct slice *argv,
                    size_t argc)
{
    struct call call = client_call(client, command, argv, argc);
    size_t mark = client->reply.bytes.len;
    unsigned flags = call_flags(&call);
    enum verdict verdict = admission_check_resumed(&call, flags);
    if (verdict == VERDICT_PARK)
        return false;
    /* It was counted when it first ran. */
    command->stats.calls -= command->stats.calls > 0;
    client->hub->stats.commands -= client->hub->stats.commands > 0;
    call.is_repeat = true;
    if (verdict == VERDICT_RUN)
        run_unit(&call, flags);
    if (client->reply.bytes.len > mark)
        client_mute_reply(client, mark);
    finish_reply(client);
    return true;
}

void dispatch_from_script(struct call *call)
{
    if (admission_check_nested(call, call_flags(call)) == VERDICT_RUN)
        execution_run(call);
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
        struct call call = client_call(exec->client, queued->command, argv, queued->argc);
        call.origin = ORIGIN_TRANSACTION;
        size_t mark = call.reply->bytes.len;
        if (admission_check_queued(&call))
            execution_run(&call);
        if (call_reply_is_too_long(&call))
            call.reply->bytes.len = mark;
        argv += queued->argc;
    }
}

void call_select(struct call *call, unsigned database)
{
    call->database = database;
    if (call->origin != ORIGIN_SCRIPT)
        call->client->database = database;
}
